// The link that opened the portal: its token, its application, and what it allows.
import { takeLinkedToken } from "../core/address";
import { canBeToken, hasStatus, path, useToken } from "../core/api";
import { forgetAll, type Live, watch } from "../core/live";
import { redraw } from "../core/redraw";
import type { Capability, Session } from "./types";

// Each input has a portal of its own, and all of them share an origin.
const TOKEN_KEY = `safegate-portal ${location.pathname}`;

export const link: { session?: Session; isRefused: boolean } = { isRefused: true };

/** A browser may deny storage to a frame. The token then lasts only until the page is loaded again. */
function inStorage<T>(use: (storage: Storage) => T): T | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}

function reset(isRefused: boolean): void {
  forgetAll();
  Object.assign(link, { session: undefined, isRefused });
  redraw();
}

function refuse(): void {
  inStorage((storage) => storage.removeItem(TOKEN_KEY));
  reset(true);
}

function open(token: string): void {
  useToken(token, refuse);
  if (!canBeToken(token)) return refuse();
  inStorage((storage) => storage.setItem(TOKEN_KEY, token));
  reset(false);
}

export function followLink(): void {
  const token = takeLinkedToken("key");
  if (token !== undefined) open(token);
}

export function resumeLink(): void {
  open(takeLinkedToken("key") ?? inStorage((storage) => storage.getItem(TOKEN_KEY)) ?? "");
}

/** Polls the session, so that the page closes when the link expires. Call it while drawing. */
export function followSession(): Live<Session> {
  const live = watch<Session>("v1/auth/session", 10_000, (session) => (link.session = session));
  // The token is a sender's, which has no application.
  if (hasStatus(live.error, 403)) refuse();
  return live;
}

/** Whether the link has one of the capabilities. This only hides controls: the gateway enforces them. */
export const may = (...wanted: Capability[]) => wanted.some((each) => link.session?.capabilities.includes(each));

/** A template for the paths below the link's application. */
export const ofApp = (parts: TemplateStringsArray, ...values: string[]) =>
  path`v1/app/${link.session?.appId ?? ""}/` + path(parts, ...values);
