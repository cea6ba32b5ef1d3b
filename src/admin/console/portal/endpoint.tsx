import { h } from "preact";
import { type Address, go } from "../core/address";
import { request } from "../core/api";
import { count } from "../core/format";
import { watch } from "../core/live";
import { Button, Card, Facts, loaded, Notice, Page, When } from "../parts/basics";
import { ask } from "../parts/dialog";
import { confirmChange, reportFailure } from "../parts/toasts";
import { EndpointBadge } from "./badges";
import { changeEndpoint, editEndpoint } from "./endpoint_editor";
import { HeadersCard } from "./headers";
import { may, ofApp } from "./link";
import { Deliveries } from "./messages";
import { SecretCard } from "./secret";
import { maySendTo, sendTestEvent } from "./sending";
import { Statistics } from "./statistics";
import type { Endpoint } from "./types";

function disable(endpoint: Endpoint): void {
  const run = () => changeEndpoint(endpoint, { disabled: true }, "The endpoint is disabled.");
  ask({
    title: "Disable the endpoint",
    body: () => <p>Nothing is sent to {endpoint.url} until you enable it again.</p>,
    offers: () => [{ label: "Disable", isDangerous: true, run }],
  });
}

function remove(endpoint: Endpoint): void {
  const run = async () => {
    await confirmChange(request(ofApp`endpoint/${endpoint.id}`, { method: "DELETE" }), "The endpoint is deleted.");
    go("#/");
  };
  ask({
    title: "Delete the endpoint",
    body: () => <p>Nothing more is sent to {endpoint.url}, and its secret is lost. This cannot be undone.</p>,
    offers: () => [{ label: "Delete", isDangerous: true, run }],
  });
}

function toolsOf(endpoint: Endpoint) {
  const enable = () => reportFailure(changeEndpoint(endpoint, { disabled: false }, "The endpoint is enabled."));
  return [
    maySendTo(endpoint) && (
      <Button key="test" look="primary" onClick={() => reportFailure(sendTestEvent(endpoint))}>
        Send a test event
      </Button>
    ),
    may("ManageEndpoint") && [
      <Button key="edit" onClick={() => reportFailure(editEndpoint(endpoint))}>
        Edit
      </Button>,
      <Button
        key="switch"
        look={endpoint.disabled ? "primary" : undefined}
        onClick={endpoint.disabled ? enable : () => disable(endpoint)}
      >
        {endpoint.disabled ? "Enable" : "Disable"}
      </Button>,
      <Button key="delete" onClick={() => remove(endpoint)}>
        Delete
      </Button>,
    ],
  ];
}

function DisabledNotice({ endpoint: { disabled, disabledReason } }: { endpoint: Endpoint }) {
  if (!disabled) return null;
  return (
    <Notice tone={disabledReason ? "bad" : "warn"}>
      <strong>This endpoint {disabledReason ? "was disabled automatically" : "is disabled"}.</strong> {disabledReason}{" "}
      Once it is enabled, the messages that it has missed can be recovered.
    </Notice>
  );
}

function Settings({ endpoint }: { endpoint: Endpoint }) {
  return (
    <Card title="Settings">
      <Facts
        rows={[
          ["Event types", endpoint.filterTypes?.join(", ") ?? "All"],
          ["Channels", endpoint.channels?.join(", ") ?? "All"],
          ["Rate limit", endpoint.throttleRate ? `${count(endpoint.throttleRate)} a second` : "Not set"],
          ["Id", <span class="id">{endpoint.id}</span>],
          ["Created", <When time={endpoint.createdAt} />],
        ]}
      />
    </Card>
  );
}

export function EndpointView({ subject, query }: Address) {
  const live = watch<Endpoint>(ofApp`endpoint/${subject}`, 3000);
  const { data } = live;
  return (
    <Page
      title={data?.url ?? "Endpoint"}
      about={data && [<EndpointBadge of={data} />, <span>{data.description}</span>]}
      tools={data && toolsOf(data)}
    >
      {loaded(live, (endpoint) => [
        <DisabledNotice endpoint={endpoint} />,
        <div class="columns">
          <Settings endpoint={endpoint} />
          {may("ViewEndpointSecret", "ManageEndpointSecret", "ManageEndpoint") && (
            <div class="stack">
              <SecretCard endpoint={endpoint} />
              {may("ManageEndpoint") && <HeadersCard endpoint={endpoint} />}
            </div>
          )}
        </div>,
        <Statistics endpoint={endpoint} />,
        <Deliveries endpoint={endpoint} query={query} />,
      ])}
    </Page>
  );
}
