import { h, type RenderableProps, type VNode } from "preact";
import { linkToMessage } from "../core/address";
import { count, counted } from "../core/format";
import type { Search } from "../core/search";
import { may } from "../core/session";
import type { Action, MessageState, MessageSummary } from "../core/types";
import { Button, Card, ComponentLink, Empty, Notice, StateBadge, When } from "../parts/basics";
import { actionsFor, actOn, actOnSearch, labelOf } from "../parts/message_actions";
import { type Column, Table } from "../parts/table";

interface Props {
  search: Search;
  /** How many match in all, where the gateway keeps a count. */
  total?: number;
  empty: VNode;
}

function checkbox(label: string, search: Search, rows: MessageSummary[]) {
  const isChecked = rows.every(({ id }) => search.selected.has(id));
  return (
    <input type="checkbox" aria-label={label} checked={isChecked} onChange={() => search.select(rows, !isChecked)} />
  );
}

function columnsOf(search: Search): (Column<MessageSummary> | false)[] {
  const isErrors = search.filter.get("queue") === "error";
  return [
    may("modify_messages") && {
      title: "Select",
      look: "tight",
      head: checkbox("Select all that are listed", search, search.rows),
      cell: (row) => checkbox(`Select ${row.id}`, search, [row]),
    },
    {
      title: "Message",
      cell: ({ id }) => (
        <a class="id" href={linkToMessage(id)} title={id}>
          {id}
        </a>
      ),
    },
    !isErrors && { title: "State", cell: (row) => <StateBadge state={row.state} /> },
    isErrors
      ? { title: "Failed", cell: (row) => <When time={row.failed_at} /> }
      : { title: "Received", cell: (row) => <When time={row.received_at} /> },
    { title: "From", cell: (row) => <ComponentLink name={row.input} /> },
    { title: "At", cell: (row) => <ComponentLink name={row.component} /> },
    { title: "Attempts", look: "number", cell: (row) => count(row.attempts) },
    {
      title: "Detail",
      look: "wide",
      cell: ({ error_detail, cause, target, destination }) => [
        <div class="reason">{error_detail ?? cause}</div>,
        <div class="quiet clipped">{target ?? destination}</div>,
      ],
    },
  ];
}

function actionsOn(rows: MessageSummary[], filter: URLSearchParams): Action[] {
  const hasFailed = filter.has("queue") || filter.has("cause") || filter.get("outcome") === "failed";
  const states: MessageState[] = ["error", "pending", "finished", "cancelled", "discarded"];
  const present = states.filter((state) => rows.some((row) => row.state === state));
  return [...new Set(present.flatMap((state) => actionsFor(state, hasFailed)))];
}

function ActionBar({ search, total }: Omit<Props, "empty">) {
  const { selection, rows, filter } = search;
  const hasSelection = selection.length > 0;
  const act = (action: Action) =>
    hasSelection ? actOn(action, selection, () => search.select(selection, false)) : actOnSearch(action, filter, total);
  return (
    <div class={`action-bar ${hasSelection ? "selecting" : ""}`} role="group" aria-label="Actions">
      <strong>{hasSelection ? `${count(selection.length)} selected` : "All that match"}</strong>
      {actionsOn(hasSelection ? selection : rows, filter).map((action) => (
        <Button onClick={() => act(action)}>{labelOf(action)}</Button>
      ))}
    </div>
  );
}

export function SearchResults({ search, total, empty }: RenderableProps<Props>) {
  const { rows, next, isLoading, problem } = search;
  const isComplete = next === null;
  const extent = isComplete || total === undefined ? "" : ` of ${count(total)}`;
  const summary = isComplete ? counted(rows.length, "message") : `The newest ${count(rows.length)}${extent}`;
  const tools = [
    <span class="quiet" role="status">
      {isLoading ? "Searching…" : rows.length > 0 && summary}
    </span>,
    <Button onClick={search.reload}>Refresh</Button>,
  ];
  const unfinished = <Empty title="Nothing so far">Older messages have not been searched yet.</Empty>;
  return (
    <Card title="Results" tools={tools}>
      {problem && <Notice tone="bad">{problem}</Notice>}
      {rows.length > 0 && may("modify_messages") && <ActionBar search={search} total={total} />}
      {rows.length > 0 && <Table rows={rows} columns={columnsOf(search)} keyOf={(row) => row.id} step={Infinity} />}
      {rows.length === 0 && !isLoading && !problem && (isComplete ? empty : unfinished)}
      {!isComplete && (
        <footer>
          <Button onClick={search.loadMore}>{rows.length > 0 ? "Show more" : "Keep searching"}</Button>
        </footer>
      )}
    </Card>
  );
}
