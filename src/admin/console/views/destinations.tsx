import { h } from "preact";
import { type Address, go, goInstead, linkTo, parametersOf } from "../core/address";
import { count } from "../core/format";
import { watch } from "../core/live";
import { may } from "../core/session";
import type { Destination } from "../core/types";
import { Card, Empty, loaded, Page, Tabs, When } from "../parts/basics";
import { HealthBadge, LastError, PauseButton } from "../parts/controls";
import { Field, SearchInput } from "../parts/fields";
import { PageLinks } from "../parts/paging";
import { type Column, Table } from "../parts/table";

const COLUMNS: Column<Destination>[] = [
  {
    title: "Destination",
    cell: ({ destination }) =>
      may("read_messages") ? <a href={linkTo("messages", { destination })}>{destination}</a> : destination,
  },
  { title: "State", cell: (row) => <HealthBadge of={row} /> },
  { title: "Backlog", look: "number", cell: (row) => count(row.backlog) },
  { title: "In flight", look: "number", cell: (row) => count(row.in_flight) },
  { title: "Oldest", cell: (row) => <When time={row.oldest_received_at} /> },
  {
    title: "Last error",
    look: "wide",
    cell: (row) => <LastError of={row} />,
  },
  {
    title: "Actions",
    look: "buttons",
    cell: (row) => row.may_control && <PauseButton of={row} />,
  },
];

export function DestinationTable({ destinations }: { destinations: Destination[] }) {
  return <Table name="destinations" rows={destinations} columns={COLUMNS} keyOf={(row) => row.destination} />;
}

export function Destinations({ query }: Address) {
  const [troubled, search, cursor] = [query.get("troubled"), query.get("search"), query.get("cursor")];
  const parameters = parametersOf({ troubled, search: search?.trim(), cursor });
  const page = watch<Destination[]>(`destinations?${parameters.toString()}`, 3000);
  const tabs = (
    <Tabs
      label="Show"
      all={["All", "In trouble"]}
      chosen={troubled ? "In trouble" : "All"}
      choose={(tab) => go(linkTo("destinations", { search, troubled: tab === "All" ? null : "true" }))}
    />
  );
  const none = (
    <Empty
      title={search ? "No destination matches" : troubled ? "No destination is in trouble" : "No destinations yet"}
    >
      An origin is listed while it has a backlog, is paused or has had traffic lately.
    </Empty>
  );
  return (
    <Page title="Destinations" about="Pausing one holds its messages back without using up their retries.">
      <div class="card filters">
        <Field label="Name contains">
          <SearchInput
            value={search ?? ""}
            search={(text) => goInstead(linkTo("destinations", { troubled, search: text }))}
          />
        </Field>
      </div>
      <Card title="Origins" tools={tabs}>
        {loaded(page, (rows) => (rows.length > 0 ? <DestinationTable destinations={rows} /> : !page.next && none))}
        <PageLinks view="destinations" filter={{ troubled, search }} cursor={cursor} page={page} />
      </Card>
    </Page>
  );
}
