// The lists of messages: all of the application's, and those of one endpoint with their outcomes.
import { h } from "preact";
import { type Address, go, linkTo, parametersOf } from "../core/address";
import { path } from "../core/api";
import { watch } from "../core/live";
import { Button, Card, Empty, loaded, Page, Tabs, When } from "../parts/basics";
import { PageLinks } from "../parts/paging";
import { type Column, Table } from "../parts/table";
import { DeliveryBadge, STATUSES } from "./badges";
import { ofApp } from "./link";
import { maySendTo, recoverMessages, ResendButton } from "./sending";
import type { Delivery, DeliveryStatus, Endpoint, Message } from "./types";

const PAGE_SIZE = 25;
const FILTERS: DeliveryStatus[] = ["success", "sending", "fail"];

function watchPage<Row>(list: string, cursor: string | null, status?: string) {
  const parameters = parametersOf({ limit: String(PAGE_SIZE), with_content: "false", status, iterator: cursor });
  return watch<Row[]>(`${list}?${parameters.toString()}`);
}

const messageColumns = (endpoint?: string): Column<Message>[] => [
  {
    title: "Message",
    look: "wide",
    cell: ({ id, eventType }) => [
      <a href={linkTo(path`messages/${id}`, { endpoint })}>{eventType}</a>,
      <div class="id quiet">{id}</div>,
    ],
  },
  { title: "Created", cell: (row) => <When time={row.timestamp} /> },
];

export function Messages({ query }: Address) {
  const cursor = query.get("cursor");
  const page = watchPage<Message>(ofApp`msg`, cursor);
  const columns: Column<Message>[] = [
    ...messageColumns(),
    { title: "Channels", cell: (row) => row.channels?.join(", ") ?? "" },
  ];
  return (
    <Page title="Messages" about="Your events, newest first, whichever endpoints they went to.">
      <section class="card" aria-label="Messages">
        {loaded(page, (rows) =>
          rows.length > 0 ? (
            <Table name="messages" rows={rows} columns={columns} keyOf={(row) => row.id} />
          ) : (
            !page.next && <Empty title="No messages" />
          ),
        )}
        <PageLinks view="messages" size={PAGE_SIZE} filter={{}} cursor={cursor} page={page} />
      </section>
    </Page>
  );
}

export function Deliveries({ endpoint, query }: { endpoint: Endpoint; query: URLSearchParams }) {
  const view = path`endpoints/${endpoint.id}`;
  const status = FILTERS.find((each) => each === query.get("status"));
  const cursor = query.get("cursor");
  const page = watchPage<Message & Delivery>(
    ofApp`endpoint/${endpoint.id}/msg`,
    cursor,
    status && STATUSES[status].number,
  );
  const chosen = status ? STATUSES[status].name : "All";
  const tools = [
    <Tabs
      label="Show"
      all={["All", ...FILTERS.map((each) => STATUSES[each].name)]}
      chosen={chosen}
      choose={(tab) => go(linkTo(view, { status: FILTERS.find((each) => STATUSES[each].name === tab) }))}
    />,
    maySendTo(endpoint) && <Button onClick={() => recoverMessages(endpoint)}>Recover messages</Button>,
  ];
  const columns: (Column<Message & Delivery> | false)[] = [
    ...messageColumns(endpoint.id),
    { title: "Status", cell: (row) => <DeliveryBadge of={row} /> },
    maySendTo(endpoint) && {
      title: "Actions",
      look: "buttons",
      cell: (row) => <ResendButton message={row.id} endpoint={endpoint} />,
    },
  ];
  return (
    <Card title="Deliveries" tools={tools}>
      {loaded(page, (rows) =>
        rows.length > 0 ? (
          <Table name="deliveries" rows={rows} columns={columns} keyOf={(row) => row.id} />
        ) : (
          !page.next && <Empty title={status ? `No ${chosen.toLowerCase()} messages` : "No deliveries yet"} />
        ),
      )}
      <PageLinks
        view={view}
        noun="deliveries"
        size={PAGE_SIZE}
        filter={{ status: status ?? null }}
        cursor={cursor}
        page={page}
      />
    </Card>
  );
}
