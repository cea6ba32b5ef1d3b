import { h } from "preact";
import { type Address, go, linkToMessage } from "../core/address";
import { explain, path } from "../core/api";
import { ADVICE } from "../core/causes";
import { count } from "../core/format";
import { watch } from "../core/live";
import { may } from "../core/session";
import type { Action, Copy, Message } from "../core/types";
import { Button, Card, ComponentLink, Empty, Facts, loaded, Notice, Page, StateBadge, When } from "../parts/basics";
import { actionsFor, actOn, labelOf } from "../parts/message_actions";
import { type Column, Table } from "../parts/table";
import { reportFailure } from "../parts/toasts";
import { BodyCard } from "./message_body";
import { editMessage } from "./message_editor";
import { Events } from "./message_events";

const COPY_COLUMNS: Column<Copy & { place: number }>[] = [
  {
    title: "Copy",
    cell: ({ id }) => (
      <a class="id" href={linkToMessage(id)}>
        {id}
      </a>
    ),
  },
  { title: "State", cell: (row) => <StateBadge state={row.state} /> },
  { title: "At", cell: (row) => <ComponentLink name={row.component} /> },
  { title: "Attempts", look: "number", cell: (row) => count(row.attempts) },
  { title: "Cause", look: "wide", cell: (row) => row.cause && <code>{row.cause}</code> },
];

/** Under a copy's address, the state that counts is that copy's. */
function stateShown({ copies, copy, state }: Message): Message["state"] {
  const own = copies.filter(({ id }) => id === copy).at(-1)?.state;
  return own === undefined || own === "continued" ? state : own;
}

function buttons(message: Message, subject: string) {
  if (!may("modify_messages")) return null;
  const hasFailed = message.events.some(({ type }) => type === "failed");
  const state = subject === message.id ? message.state : stateShown(message);
  const actions = actionsFor(state, hasFailed);
  const act = (action: Action) => {
    const id = action === "delete" ? message.id : subject;
    actOn(action, [{ id, copy: message.copy, state }], action === "delete" ? () => go("#/messages") : undefined);
  };
  const isUrged = (action: Action) => action === "retry-now" || (action === "reprocess" && state === "error");
  return [
    <Button onClick={() => reportFailure(editMessage(message, actions.includes("reprocess")))}>Edit</Button>,
    actions.map((action) => (
      <Button look={isUrged(action) ? "primary" : undefined} onClick={() => act(action)}>
        {labelOf(action)}
      </Button>
    )),
  ];
}

function Summary({ message }: { message: Message }) {
  return (
    <Card title="Summary">
      <Facts
        rows={[
          ["Received", [<When time={message.received_at} />, " by ", <ComponentLink name={message.input} />]],
          ["Copy shown", message.copy !== message.id && <code>{message.copy}</code>],
          ["At", message.component && <ComponentLink name={message.component} />],
          ["Target", message.target && `${message.method} ${message.target}`],
          ["Destination", !message.target && message.destination],
          ["Attempts there", count(message.attempts)],
          ["Expires", message.expires_at && <When time={message.expires_at} />],
          ["Order key", message.order_key],
        ]}
      />
    </Card>
  );
}

function PropertiesCard({ message }: { message: Message }) {
  const rows = Object.entries(message.properties).map(([name, values]): [string, string] => [
    name,
    [values].flat().join("\n"),
  ]);
  return (
    <Card title="Properties">
      <div class="properties">{rows.length > 0 ? <Facts rows={rows} /> : <Empty title="It has no properties" />}</div>
    </Card>
  );
}

function Found({ message, subject }: { message: Message; subject: string }) {
  const { id, state, cause, copies, error_detail, properties } = message;
  return (
    <Page title="Message" about={[<StateBadge state={state} />, <code>{id}</code>]} tools={buttons(message, subject)}>
      {cause && (
        <Notice tone="bad">
          <strong>{error_detail ?? cause}</strong>
          {properties.ResponseBody && <div class="reason">{properties.ResponseBody}</div>}
          <div>{ADVICE.get(cause)}</div>
        </Notice>
      )}
      <div class="columns" key="parts">
        <div class="stack">
          <Summary message={message} />
          <Events message={message} />
        </div>
        <div class="stack">
          <BodyCard key={`${message.copy} ${copies.length}`} message={message} />
          <PropertiesCard message={message} />
        </div>
      </div>
      {copies.length > 1 && (
        <Card title="Copies">
          <Table
            rows={copies.map((copy, place) => ({ ...copy, place }))}
            columns={COPY_COLUMNS}
            keyOf={(row) => String(row.place)}
            step={20}
          />
        </Card>
      )}
    </Page>
  );
}

export function MessageView({ subject }: Address) {
  const message = watch<Message>(path`messages/${subject}`, 1000);
  if (message.data) return <Found message={message.data} subject={subject} />;
  const missing = (
    <Empty title="There is no such message">
      {explain(message.error)}. <a href="#/messages">Search for it</a>
    </Empty>
  );
  return (
    <Page title="Message" about={<code>{subject}</code>}>
      {message.error?.status === 404 ? missing : loaded(message, () => null)}
    </Page>
  );
}
