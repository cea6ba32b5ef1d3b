// One row for each copy that matched, and the actions that the gateway lists for them.
import { h, type RenderableProps, type VNode } from "preact";
import { linkToMessage } from "../core/address";
import { count, counted, countedCopies } from "../core/format";
import type { Row, Search } from "../core/search";
import type { Action } from "../core/types";
import { Button, Card, Empty, Notice, StateBadge, When } from "../parts/basics";
import { ComponentLink } from "../parts/component_link";
import { labelOf } from "../parts/jobs";
import { actOnCopies, offered } from "../parts/message_actions";
import { actOnSearch } from "../parts/search_actions";
import { type Column, Table } from "../parts/table";

interface Props {
  search: Search;
  /** The form has filters that have not been searched for. */
  isOutdated: boolean;
  /** How many copies match in all, where the gateway keeps a count. */
  total?: number;
  empty: VNode;
}

const allowsAction = ({ copy }: Row) => copy.actions.some((action) => action !== "edit");

function checkbox(label: string, search: Search, rows: Row[]) {
  const isChecked = rows.every(({ key }) => search.selected.has(key));
  return (
    <input type="checkbox" aria-label={label} checked={isChecked} onChange={() => search.select(rows, !isChecked)} />
  );
}

function nameOf({ message, copy }: Row) {
  const unlisted = copy === message.matches.at(-1) ? message.match_count - message.matches.length : 0;
  return [
    <a class="id" href={linkToMessage(copy.id, copy.key)}>
      {copy.id}
    </a>,
    <div class="excerpt">{copy.excerpt}</div>,
    unlisted > 0 && <a href={linkToMessage(message.id)}>{count(unlisted)} more of this message match</a>,
  ];
}

function columnsOf(search: Search): (Column<Row> | false)[] {
  const isErrors = search.filter.get("queue") === "error";
  const selectable = search.rows.filter(allowsAction);
  return [
    selectable.length > 0 && {
      title: "Select",
      look: "tight",
      head: checkbox("Select all that are listed", search, selectable),
      cell: (row) => allowsAction(row) && checkbox(`Select ${row.copy.id}`, search, [row]),
    },
    { title: "Copy", cell: nameOf },
    !isErrors && {
      title: "State",
      cell: ({ copy }) => [
        <StateBadge state={copy.state} />,
        !copy.current && <div class="quiet">earlier version</div>,
        copy.current && copy.unsent_edit && <div class="quiet">edit not sent</div>,
      ],
    },
    isErrors
      ? { title: "Failed", cell: ({ copy }) => <When time={copy.failed_at} /> }
      : { title: "Received", cell: ({ message }) => <When time={message.received_at} /> },
    { title: "From", cell: ({ message }) => <ComponentLink name={message.input} /> },
    { title: "At", cell: ({ copy }) => <ComponentLink name={copy.component} /> },
    { title: "Attempts", look: "number", cell: ({ copy }) => count(copy.attempts) },
    {
      title: "Detail",
      look: "wide",
      cell: ({ copy: { error_detail, cause, delayed, due, target, destination } }) => [
        <div class="reason">{error_detail ?? cause}</div>,
        delayed && (
          <div>
            Delayed by its sender, due <When time={due} />
          </div>
        ),
        <div class="quiet clipped" title={target ?? destination ?? ""}>
          {target ?? destination}
        </div>,
      ],
    },
  ];
}

/**
 * Returns the selected copies in order of arrival, as a job takes them. The list is newest first, but a message's own
 * copies are already in order.
 */
function oldestFirst(search: Search) {
  const places = new Map(search.messages.map((message, place) => [message, place]));
  const placeOf = ({ message }: Row) => places.get(message) ?? 0;
  const arrivalOf = ({ message }: Row) => Date.parse(message.received_at);
  const rows = search.selection.sort(
    (one, other) => arrivalOf(one) - arrivalOf(other) || placeOf(other) - placeOf(one),
  );
  return rows.map(({ copy }) => copy);
}

function ActionBar({ search, isOutdated }: Pick<Props, "search" | "isOutdated">) {
  const { selection, rows, filter } = search;
  const hasSelection = selection.length > 0;
  const allows = (action: Action) => (row: Row) => row.copy.actions.includes(action);
  const actions = offered((action) =>
    hasSelection ? selection.every(allows(action)) : !isOutdated && rows.some(allows(action)),
  );
  const choices = { output: filter.get("output"), onDone: () => search.select(selection, false) };
  const act = (action: Action) =>
    hasSelection ? actOnCopies(action, oldestFirst(search), choices) : actOnSearch(action, filter);
  const none = hasSelection ? "No action applies to all of them." : "The filters have changed. Search first.";
  return (
    <div class={`action-bar ${hasSelection ? "selecting" : ""}`} role="group" aria-label="Actions">
      <strong>{hasSelection ? `${count(selection.length)} selected` : "All that match"}</strong>
      {actions.map((action) => (
        <Button key={action} onClick={() => act(action)}>
          {labelOf(action)}
        </Button>
      ))}
      {actions.length === 0 && <span class="quiet">{none}</span>}
    </div>
  );
}

function summaryOf({ rows, messages, next }: Search, total?: number): string {
  if (next !== null) return `The newest ${count(rows.length)}${total === undefined ? "" : ` of ${count(total)}`}`;
  const whole = counted(messages.length, "message");
  return rows.length === messages.length ? whole : `${countedCopies(rows.length)} of ${whole}`;
}

export function SearchResults({ search, isOutdated, total, empty }: RenderableProps<Props>) {
  const { rows, next, isLoading, problem } = search;
  const tools = [
    <span
      class="quiet"
      role="status"
      aria-busy={String(isLoading)}
      data-list="messages"
      data-length={search.messages.length}
    >
      {isLoading ? "Searching…" : rows.length > 0 && summaryOf(search, total)}
    </span>,
    <Button onClick={() => void search.reload()}>Refresh</Button>,
  ];
  const unfinished = <Empty title="Nothing so far">Older messages have not been searched yet.</Empty>;
  return (
    <Card title="Results" tools={tools}>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {rows.some(allowsAction) && <ActionBar search={search} isOutdated={isOutdated} />}
      {rows.length > 0 && (
        <Table name="results" rows={rows} columns={columnsOf(search)} keyOf={(row) => row.key} step={Infinity} />
      )}
      {rows.length === 0 && !isLoading && !problem && (next === null ? empty : unfinished)}
      {next !== null && (
        <footer>
          <Button onClick={search.loadMore}>{rows.length > 0 ? "Show more" : "Keep searching"}</Button>
        </footer>
      )}
    </Card>
  );
}
