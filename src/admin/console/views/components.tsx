import { h } from "preact";
import { compact, count } from "../core/format";
import { components } from "../core/gateway";
import { totalRate } from "../core/samples";
import type { RouteComponent } from "../core/types";
import { Card, loaded, Page } from "../parts/basics";
import { ComponentLink } from "../parts/component_link";
import { HealthBadge, StartStopButton } from "../parts/controls";
import { type Column, Table } from "../parts/table";

function counter(
  title: string,
  field: "received" | "queued" | "sent" | "errors" | "failed_queue" | "failed_since_reset",
) {
  const cell = (row: RouteComponent) => <span class={row[field] === 0 ? "quiet" : ""}>{count(row[field])}</span>;
  return { title, look: "number", cell } as const;
}

const NAME: Column<RouteComponent>[] = [
  { title: "Name", cell: (row) => <ComponentLink name={row.name} /> },
  { title: "Type", cell: (row) => row.type },
  { title: "Locker", cell: (row) => row.locker.name },
  { title: "State", cell: (row) => <HealthBadge of={row} /> },
];
const COUNTS: Column<RouteComponent>[] = [
  { title: "Per second", look: "number", cell: (row) => compact(totalRate([row]).sent) },
  counter("Queued", "queued"),
  counter("Sent", "sent"),
  counter("Failed", "failed_since_reset"),
  counter("Failed Queue", "failed_queue"),
  counter("Errors", "errors"),
];
const BUTTONS: Column<RouteComponent> = {
  title: "Actions",
  look: "buttons",
  cell: (row) => <StartStopButton component={row} />,
};

function section(title: string, kind: RouteComponent["kind"], all: RouteComponent[]) {
  const rows = all.filter((each) => each.kind === kind);
  const columns = [...NAME, ...(kind === "input" ? [counter("Received", "received")] : COUNTS), BUTTONS];
  return (
    rows.length > 0 && (
      <Card title={title}>
        <Table name={kind} rows={rows} columns={columns} keyOf={(row) => row.name} />
      </Card>
    )
  );
}

export function Components() {
  return (
    <Page title="Components" about="Sent, Failed and Errors count from each one's last reset.">
      {loaded(components(), (all) => [
        section("Outputs", "output", all),
        section("Filters", "filter", all),
        section("Inputs", "input", all),
      ])}
    </Page>
  );
}
