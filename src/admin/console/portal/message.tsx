// One message: its payload, where it went, and each attempt with its answer.
import { h } from "preact";
import { type Address, linkTo, parametersOf } from "../core/address";
import { path } from "../core/api";
import { count, dateAndTime } from "../core/format";
import { watch } from "../core/live";
import { Card, Empty, loaded, Page, When } from "../parts/basics";
import { PageLinks } from "../parts/paging";
import { type Column, Table } from "../parts/table";
import { asJson, asText } from "../parts/text_blocks";
import { DeliveryBadge, STATUSES } from "./badges";
import { ofApp } from "./link";
import { ResendButton } from "./sending";
import type { Attempt, Delivery, Endpoint, Message } from "./types";

const ATTEMPTS_IN_PAGE = 25;

function Recipients({ id }: { id: string }) {
  const columns: Column<Endpoint & Delivery>[] = [
    { title: "Endpoint", look: "wide", cell: (row) => <a href={linkTo(path`endpoints/${row.id}`)}>{row.url}</a> },
    { title: "Status", cell: (row) => <DeliveryBadge of={row} /> },
    { title: "Actions", look: "buttons", cell: (row) => <ResendButton message={id} endpoint={row} /> },
  ];
  return (
    <Card title="Deliveries">
      {loaded(watch<(Endpoint & Delivery)[]>(ofApp`msg/${id}/endpoint?limit=250`), (rows) =>
        rows.length > 0 ? (
          <Table name="recipients" rows={rows} columns={columns} keyOf={(row) => row.id} />
        ) : (
          <Empty title="None of your endpoints was sent this message" />
        ),
      )}
    </Card>
  );
}

function attemptItem(attempt: Attempt) {
  const { id, responseStatusCode: code, response } = attempt;
  return (
    <li key={id} class={STATUSES[attempt.statusText].tone}>
      <div class="step-head">
        <strong>{code === 0 ? "No answer" : `Answered ${code}`}</strong>
        <span class="quiet">
          <When time={attempt.timestamp} />
        </span>
      </div>
      <div class="detail">
        {attempt.url} · {count(attempt.responseDurationMs)} ms{attempt.triggerType === 1 && " · resent"}
      </div>
      {response && asText(response)}
    </li>
  );
}

function Attempts({ id, query }: { id: string; query: URLSearchParams }) {
  const view = path`messages/${id}`;
  const [endpoint, cursor] = [query.get("endpoint"), query.get("cursor")];
  const parameters = parametersOf({ limit: String(ATTEMPTS_IN_PAGE), endpoint_id: endpoint, iterator: cursor });
  const page = watch<Attempt[]>(`${ofApp`attempt/msg/${id}`}?${parameters.toString()}`);
  return (
    <Card title="Attempts" tools={endpoint && <a href={linkTo(view)}>Show those of all endpoints</a>}>
      {loaded(page, (attempts) =>
        attempts.length > 0 ? <ol class="path">{attempts.map(attemptItem)}</ol> : <Empty title="No attempts" />,
      )}
      <PageLinks
        view={view}
        noun="attempts"
        size={ATTEMPTS_IN_PAGE}
        filter={{ endpoint }}
        cursor={cursor}
        page={page}
      />
    </Card>
  );
}

export function MessageView({ subject, query }: Address) {
  // The dialect gives the payload as indented text.
  const message = watch<Message & { payload: string }>(ofApp`msg/${subject}`, 60_000);
  const { id = subject, eventType = "Message", timestamp, eventId, channels } = message.data ?? {};
  const about = [
    <span class="id">{id}</span>,
    timestamp && <span>{dateAndTime(timestamp)}</span>,
    eventId && <span>Event id: {eventId}</span>,
    channels && <span>Channels: {channels.join(", ")}</span>,
  ];
  return (
    <Page title={eventType} about={about}>
      {loaded(message, ({ payload }) => [
        <Recipients id={id} />,
        <div class="columns">
          <Card title="Payload">{asJson(payload)}</Card>
          <Attempts id={id} query={query} />
        </div>,
      ])}
    </Page>
  );
}
