// The footer of a list that comes a page at a time.
import { h } from "preact";
import { linkTo } from "../core/address";
import type { Live } from "../core/live";

interface Props {
  view: string;
  /** What the rows are, unless the view has their name. */
  noun?: string;
  size?: number;
  filter: Record<string, string | null>;
  cursor: string | null;
  page: Live<unknown[]>;
}

export function PageLinks({ view, noun = view, size = 100, filter, cursor, page: { data = [], next } }: Props) {
  if (!cursor && !next) return null;
  return (
    <footer class="pages">
      {next && (data.length < size ? `Not all ${noun} have been looked at yet.` : `More ${noun} follow.`)}
      {cursor && <a href={linkTo(view, filter)}>First page</a>}
      {next && <a href={linkTo(view, { ...filter, cursor: next })}>Next page</a>}
    </footer>
  );
}
