// The footer of the lists of destinations and of flows, which come a page at a time.
import { h } from "preact";
import { linkTo } from "../core/address";
import type { Live } from "../core/live";

const PAGE_SIZE = 100;

interface Props {
  view: "destinations" | "flows";
  filter: Record<string, string | null>;
  cursor: string | null;
  page: Live<unknown[]>;
}

export function PageLinks({ view, filter, cursor, page: { data = [], next } }: Props) {
  if (!cursor && !next) return null;
  return (
    <footer class="pages">
      {next && (data.length < PAGE_SIZE ? `Not all ${view} have been looked at yet.` : `More ${view} follow.`)}
      {cursor && <a href={linkTo(view, filter)}>First page</a>}
      {next && <a href={linkTo(view, { ...filter, cursor: next })}>Next page</a>}
    </footer>
  );
}
