// The customers of the webhooks inputs, and their endpoints. They are changed through the inputs' own API.
import { h } from "preact";
import { type Address, go, goInstead, linkTo, parametersOf } from "../core/address";
import { path } from "../core/api";
import { count } from "../core/format";
import { webhookInputs } from "../core/gateway";
import { watch } from "../core/live";
import type { Application, ApplicationSummary, Endpoint } from "../core/types";
import { Badge, Card, Empty, Facts, loaded, Page, When } from "../parts/basics";
import { ComponentLink } from "../parts/component_link";
import { Choice, Field, onValue, SearchInput } from "../parts/fields";
import { PageLinks } from "../parts/paging";
import { type Column, Table } from "../parts/table";

// Each call adds a line to the audit trail, and applications seldom change.
const APPLICATIONS_EVERY_MS = 10_000;

const APPLICATION_COLUMNS: Column<ApplicationSummary>[] = [
  {
    title: "Name",
    look: "wide",
    cell: ({ id, name }) => <a href={linkTo(path`applications/${id}`)}>{name.trim() || id}</a>,
  },
  { title: "Uid", cell: ({ uid }) => uid && <span class="id">{uid}</span> },
  { title: "Id", cell: ({ id }) => <span class="id">{id}</span> },
  { title: "Input", cell: ({ input }) => <ComponentLink name={input} /> },
  { title: "Endpoints", look: "number", cell: (row) => count(row.endpoint_count) },
  {
    title: "Disabled",
    look: "number",
    cell: (row) => row.disabled_count > 0 && <Badge tone="warn">{count(row.disabled_count)}</Badge>,
  },
  { title: "Created", cell: (row) => <When time={row.created_at} /> },
];

export function Applications({ query }: Address) {
  const filter = { input: query.get("input"), application: query.get("application") };
  const cursor = query.get("cursor");
  const parameters = parametersOf({ ...filter, application: filter.application?.trim(), cursor });
  const page = watch<ApplicationSummary[]>(`applications?${parameters.toString()}`, APPLICATIONS_EVERY_MS);
  const none = (
    <Empty title={filter.application ? "No application has exactly this id or uid" : "No applications yet"}>
      A sender makes one for each of its customers, through the API of a webhooks input.
    </Empty>
  );
  return (
    <Page title="Applications" about="The customers that the webhooks inputs send to.">
      <div class="card filters">
        <Field label="Id or uid">
          <SearchInput
            value={filter.application ?? ""}
            search={(application) => goInstead(linkTo("applications", { ...filter, application }))}
          />
        </Field>
        <Choice
          label="Input"
          none="All"
          options={webhookInputs()}
          value={filter.input ?? ""}
          onInput={onValue((input) => go(linkTo("applications", { ...filter, input })))}
        />
      </div>
      <Card title="Applications by input">
        {loaded(page, (rows) =>
          rows.length > 0 ? (
            <Table name="applications" rows={rows} columns={APPLICATION_COLUMNS} keyOf={(row) => row.id} />
          ) : (
            none
          ),
        )}
        <PageLinks view="applications" filter={filter} cursor={cursor} page={page} />
      </Card>
    </Page>
  );
}

function settingsOf({ event_types, channels, header_names, rate }: Endpoint) {
  const settings = {
    "Event types": event_types.join(", ") || "all",
    Channels: channels.join(", "),
    Headers: header_names.join(", "),
    Rate: rate,
  };
  return Object.entries(settings).map(
    ([name, value]) =>
      value && (
        <div>
          <span class="quiet">{name}:</span> {value}
        </div>
      ),
  );
}

const ENDPOINT_COLUMNS: Column<Endpoint>[] = [
  {
    title: "Endpoint",
    look: "wide",
    cell: ({ url, description, id, uid }) => [
      <div>{url}</div>,
      <div class="clipped quiet">{description}</div>,
      <div class="id quiet">{uid ? `${id} (${uid})` : id}</div>,
    ],
  },
  {
    title: "State",
    cell: ({ disabled, disabled_reason: reason }) => [
      <Badge tone={reason ? "bad" : disabled ? "warn" : "good"}>{disabled ? "disabled" : "enabled"}</Badge>,
      reason && <div class="quiet">{reason}</div>,
    ],
  },
  { title: "Settings", cell: settingsOf },
  {
    title: "Links",
    look: "buttons",
    cell: ({ id }) => [
      <a href={linkTo("messages", { flow: id })}>Messages</a>,
      " · ",
      <a href={linkTo("flows", { search: id })}>Flow</a>,
    ],
  },
];

export function ApplicationView({ subject }: Address) {
  const application = watch<Application>(path`applications/${subject}`, APPLICATIONS_EVERY_MS);
  return (
    <Page title={application.data?.name.trim() || subject} about={<a href="#/applications">All applications</a>}>
      {loaded(application, ({ id, uid, input, created_at, endpoints }) => [
        <Card title="Endpoints">
          {endpoints.length > 0 ? (
            <Table name="endpoints" rows={endpoints} columns={ENDPOINT_COLUMNS} keyOf={(row) => row.id} />
          ) : (
            <Empty title="No endpoints yet">The application's messages are stored, and sent nowhere.</Empty>
          )}
        </Card>,
        <Card title="Details">
          <Facts
            rows={[
              ["Id", <span class="id">{id}</span>],
              ["Uid", uid && <span class="id">{uid}</span>],
              ["Input", <ComponentLink name={input} />],
              ["Created", <When time={created_at} />],
            ]}
          />
        </Card>,
      ])}
    </Page>
  );
}
