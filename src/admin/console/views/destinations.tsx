import { h } from "preact";
import { type Address, go, linkTo, parametersOf } from "../core/address";
import { count } from "../core/format";
import { watch } from "../core/live";
import type { Destination } from "../core/types";
import { Badge, Card, Empty, isTripped, loaded, Page, Tabs, When } from "../parts/basics";
import { PauseButton } from "../parts/controls";
import { type Column, Table } from "../parts/table";

function condition({ paused, breaker, troubled }: Destination) {
  if (paused) return <Badge tone="warn">paused</Badge>;
  if (isTripped(breaker)) return <Badge tone="bad">breaker {breaker}</Badge>;
  return troubled ? <Badge tone="bad">failing</Badge> : <Badge tone="good">healthy</Badge>;
}

const COLUMNS: Column<Destination>[] = [
  {
    title: "Destination",
    cell: ({ destination }) => <a href={linkTo("messages", { destination })}>{destination}</a>,
  },
  { title: "State", cell: condition },
  { title: "Backlog", look: "number", cell: (row) => count(row.backlog) },
  { title: "In flight", look: "number", cell: (row) => count(row.in_flight) },
  { title: "Oldest", cell: (row) => <When time={row.oldest_received_at} /> },
  {
    title: "Last error",
    look: "wide",
    cell: (row) => [
      <div class="reason">{row.last_error}</div>,
      <span class="quiet">
        <When time={row.last_error_at} />
      </span>,
    ],
  },
  { title: "Actions", look: "buttons", cell: (row) => <PauseButton destination={row} /> },
];

export function DestinationTable({ destinations }: { destinations: Destination[] }) {
  return <Table rows={destinations} columns={COLUMNS} keyOf={(row) => row.destination} />;
}

export function Destinations({ query }: Address) {
  const troubled = query.get("troubled");
  const cursor = query.get("cursor");
  const page = watch<Destination[]>(`destinations?${parametersOf({ troubled, cursor }).toString()}`, 3000);
  const tools = [
    cursor && <a href={linkTo("destinations", { troubled })}>First page</a>,
    page.next && <a href={linkTo("destinations", { troubled, cursor: page.next })}>Next page</a>,
    <Tabs
      label="Show"
      all={["All", "In trouble"]}
      chosen={troubled ? "In trouble" : "All"}
      choose={(tab) => go(linkTo("destinations", tab === "All" ? {} : { troubled: "true" }))}
    />,
  ];
  const none = (
    <Empty title={troubled ? "No destination is in trouble" : "No destinations yet"}>
      An origin is listed while it has a backlog, is paused or has had traffic lately.
    </Empty>
  );
  return (
    <Page title="Destinations" about="Pausing one holds its messages back without using up their retries.">
      <Card title="Origins" tools={tools}>
        {loaded(page, (rows) => (rows.length > 0 ? <DestinationTable destinations={rows} /> : none))}
      </Card>
    </Page>
  );
}
