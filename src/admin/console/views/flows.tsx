import { h } from "preact";
import { type Address, go, goInstead, linkTo, parametersOf } from "../core/address";
import { count } from "../core/format";
import { watch } from "../core/live";
import { may } from "../core/session";
import type { Flow } from "../core/types";
import { Card, Empty, loaded, Page, Tabs, When } from "../parts/basics";
import { HealthBadge, LastError, PauseButton } from "../parts/controls";
import { Field, SearchInput } from "../parts/fields";
import { PageLinks } from "../parts/paging";
import { type Column, Table } from "../parts/table";

const limitsOf = ({ concurrency, rate }: Flow) =>
  [concurrency !== null && `${count(concurrency)} at once`, rate].filter(Boolean).join(", ");

const COLUMNS: Column<Flow>[] = [
  {
    title: "Flow",
    cell: ({ sender, flow }) =>
      may("read_messages") ? <a href={linkTo("messages", { sender, flow })}>{flow}</a> : flow,
  },
  { title: "Sender", cell: ({ sender }) => sender && <a href={linkTo("flows", { sender })}>{sender}</a> },
  { title: "State", cell: (row) => <HealthBadge of={row} /> },
  { title: "Backlog", look: "number", cell: (row) => count(row.backlog) },
  { title: "In flight", look: "number", cell: (row) => count(row.in_flight) },
  { title: "Limits", cell: limitsOf },
  { title: "Oldest", cell: (row) => <When time={row.oldest_received_at} /> },
  { title: "Last error", look: "wide", cell: (row) => <LastError of={row} /> },
  { title: "Actions", look: "buttons", cell: (row) => row.may_control && <PauseButton of={row} /> },
];

const keyOf = ({ sender, flow }: Flow) => `${sender ?? ""} ${flow}`;

export function Flows({ query }: Address) {
  const cursor = query.get("cursor");
  const filter = {
    sender: query.get("sender"),
    search: query.get("search"),
    troubled: query.get("troubled"),
    paused: query.get("paused"),
  };
  const parameters = parametersOf({ ...filter, sender: filter.sender?.trim(), search: filter.search?.trim(), cursor });
  const page = watch<Flow[]>(`flows?${parameters.toString()}`, 3000);
  const choose = (tab: string) =>
    go(
      linkTo("flows", {
        ...filter,
        troubled: tab === "In trouble" ? "true" : null,
        paused: tab === "Paused" ? "true" : null,
      }),
    );
  const chosen = filter.paused ? "Paused" : filter.troubled ? "In trouble" : "All";
  const none = (
    <Empty title={Object.values(filter).some(Boolean) ? "No flow matches" : "No flows yet"}>
      A message names its flow in X-SAFE-Flow. A flow is listed while it has a backlog, is paused or has had traffic
      lately.
    </Empty>
  );
  return (
    <Page title="Flows" about="Pausing one holds its messages back without using up their retries.">
      <div class="card filters">
        <Field label="Name contains">
          <SearchInput
            value={filter.search ?? ""}
            search={(search) => goInstead(linkTo("flows", { ...filter, search }))}
          />
        </Field>
        <Field label="Sender">
          <SearchInput
            value={filter.sender ?? ""}
            search={(sender) => goInstead(linkTo("flows", { ...filter, sender }))}
          />
        </Field>
      </div>
      <Card
        title="Flows by sender"
        tools={<Tabs label="Show" all={["All", "In trouble", "Paused"]} chosen={chosen} choose={choose} />}
      >
        {loaded(page, (rows) =>
          rows.length > 0 ? <Table name="flows" rows={rows} columns={COLUMNS} keyOf={keyOf} /> : !page.next && none,
        )}
        <PageLinks view="flows" filter={filter} cursor={cursor} page={page} />
      </Card>
    </Page>
  );
}
