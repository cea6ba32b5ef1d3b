// Reads and builds the URL of each view, which has the form #/VIEW/SUBJECT?QUERY.
import { path } from "./api";
import { saveScrollPosition } from "./scroll_position";

export interface Address {
  view: string;
  subject: string;
  query: URLSearchParams;
}

export type Query = Record<string, string | null | undefined> | URLSearchParams;

function decoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentAddress(): Address {
  const [, view = "", subject = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, subject: decoded(subject), query: new URLSearchParams(query) };
}

/** Returns the token of a link that ends in #NAME=TOKEN, and removes it from the address bar and the tab's history. */
export function takeLinkedToken(name: string): string | undefined {
  const start = `#${name}=`;
  if (!location.hash.startsWith(start)) return undefined;
  const token = location.hash.slice(start.length);
  history.replaceState(null, "", "#/");
  return decoded(token);
}

export function parametersOf(query: Query): URLSearchParams {
  const pairs = query instanceof URLSearchParams ? [...query] : Object.entries(query);
  return new URLSearchParams(pairs.filter((pair): pair is [string, string] => Boolean(pair[1])));
}

export function linkTo(view: string, query: Query = {}): string {
  const text = parametersOf(query).toString();
  return `#/${view}${text && "?"}${text}`;
}

/** With a key the link leads to exactly that copy, and without one to the principal copy that the id covers. */
export const linkToMessage = (id: string, key?: string) => linkTo(path`messages/${id}`, { key });
export const linkToComponent = (name: string) => path`#/components/${name}`;

export function go(link: string): void {
  saveScrollPosition();
  location.hash = link;
}

/** Navigates, and replaces the present address in the history. */
export function goInstead(link: string): void {
  location.replace(link);
}
