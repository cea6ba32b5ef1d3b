import { h } from "preact";
import { linkTo } from "../core/address";
import { path } from "../core/api";
import { watch } from "../core/live";
import { Button, Empty, loaded, Page } from "../parts/basics";
import { type Column, Table } from "../parts/table";
import { reportFailure } from "../parts/toasts";
import { EndpointBadge } from "./badges";
import { addEndpoint } from "./endpoint_editor";
import { may, ofApp } from "./link";
import type { Endpoint } from "./types";

const COLUMNS: Column<Endpoint>[] = [
  {
    title: "URL",
    look: "wide",
    cell: ({ id, url, description }) => [
      <a href={linkTo(path`endpoints/${id}`)}>{url}</a>,
      <div class="clipped quiet">{description}</div>,
    ],
  },
  { title: "Event types", cell: (row) => <div class="reason">{row.filterTypes?.join(", ") ?? "All"}</div> },
  {
    title: "State",
    cell: (row) => [<EndpointBadge of={row} />, <div class="quiet">{row.disabledReason}</div>],
  },
];

export function Endpoints() {
  // One page has room for all the endpoints that an application can have.
  const endpoints = watch<Endpoint[]>(ofApp`endpoint?limit=250&order=ascending`, 5000);
  const add = may("ManageEndpoint") && (
    <Button look="primary" onClick={() => reportFailure(addEndpoint())}>
      Add an endpoint
    </Button>
  );
  return (
    <Page title="Endpoints" about="The addresses to which your webhooks are sent." tools={add}>
      <section class="card" aria-label="Endpoints">
        {loaded(endpoints, (rows) =>
          rows.length > 0 ? (
            <Table name="endpoints" rows={rows} columns={COLUMNS} keyOf={(row) => row.id} />
          ) : (
            <Empty title="No endpoints yet">
              An endpoint is a URL of yours that gets a signed POST for each event.
            </Empty>
          ),
        )}
      </section>
    </Page>
  );
}
