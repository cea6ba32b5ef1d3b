// Transient state. Each write is conditional, so that none undoes what a script or a colleague wrote meanwhile.
import { h } from "preact";
import { type Address, go, linkTo } from "../core/address";
import { ApiError, call, path, request } from "../core/api";
import { fromLocalField, toLocalField } from "../core/format";
import { watch } from "../core/live";
import { may, session } from "../core/session";
import type { StateEntry } from "../core/types";
import { Button, Card, Empty, loaded, Page, When } from "../parts/basics";
import { ask } from "../parts/dialog";
import { bind, Choice, Field, onValue, TimeInput } from "../parts/fields";
import { type Column, Table } from "../parts/table";
import { confirmChange, reportFailure } from "../parts/toasts";

const lockerNames = (right: "read_state" | "modify_state") =>
  (session.user?.lockers ?? []).map(({ name }) => name).filter((name) => may(right, name));

async function write(key: string, body: object, condition: string): Promise<void> {
  try {
    await request(path`transientstate/${key}`, { method: "PUT", body, headers: { "If-Exists": condition } });
  } catch (error) {
    if (!(error instanceof ApiError) || error.status !== 409) throw error;
    const advice = condition === "none" ? "is set already: edit it in the list" : "has changed since you opened it";
    throw new Error(`Nothing was written, because this key ${advice}.`, { cause: error });
  }
}

async function readAfresh(key: string): Promise<{ entry: StateEntry; condition: string }> {
  const { data, headers } = await call<StateEntry>(path`transientstate/${key}`);
  return { entry: data, condition: headers.get("ETag") ?? "*" };
}

function openEditor(locker: string, condition: string, entry?: StateEntry): void {
  const expiry = toLocalField(entry?.expiry ?? null);
  const draft = { key: entry?.key ?? "", value: entry?.value ?? "", locker, expiry };
  const save = () => {
    const key = entry?.key ?? draft.key.trim();
    const newExpiry = draft.expiry === expiry ? entry?.expiry : fromLocalField(draft.expiry);
    const order = { lockerId: draft.locker, value: draft.value, expiry: newExpiry };
    return confirmChange(write(key, order, condition), `Saved ${key}.`);
  };
  ask({
    title: entry ? `Edit ${entry.key}` : "Add a key",
    body: () => [
      !entry && [
        <Field label="Key">
          <input required {...bind(draft, "key")} />
        </Field>,
        <Choice label="Locker" options={lockerNames("modify_state")} {...bind(draft, "locker")} />,
      ],
      <Field label="Value">
        <textarea required rows={4} {...bind(draft, "value")} />
      </Field>,
      <Field label="Expires" hint="In your time zone. If it is empty, the key stays until the gateway restarts.">
        <TimeInput {...bind(draft, "expiry")} />
      </Field>,
    ],
    offers: [{ label: "Save", run: save }],
  });
}

async function edit(key: string): Promise<void> {
  const { entry, condition } = await readAfresh(key);
  openEditor(entry.locker.name, condition, entry);
}

async function clear(key: string): Promise<void> {
  const { entry, condition } = await readAfresh(key);
  const run = () => confirmChange(write(key, { lockerId: entry.locker.id, value: "" }, condition), `Cleared ${key}.`);
  ask({
    title: `Clear ${key}`,
    body: () => [<p>Scripts and settings that read it get an empty value in place of:</p>, <code>{entry.value}</code>],
    offers: [{ label: "Clear", isDangerous: true, run }],
  });
}

const COLUMNS: Column<StateEntry>[] = [
  { title: "Key", cell: (row) => <strong>{row.key}</strong> },
  { title: "Value", look: "wide", cell: (row) => <div class="reason">{row.value}</div> },
  { title: "Locker", cell: (row) => row.locker.name },
  { title: "Expires", cell: (row) => <When time={row.expiry} /> },
  {
    title: "Actions",
    look: "buttons",
    cell: ({ key, locker }) =>
      may("modify_state", locker.name) && [
        <Button onClick={() => reportFailure(edit(key))}>Edit</Button>,
        <Button onClick={() => reportFailure(clear(key))}>Clear</Button>,
      ],
  },
];

const sought = { text: "" };

function entryTable(all: StateEntry[], locker: string) {
  const text = sought.text.trim().toLowerCase();
  const rows = all.filter((row) => (!locker || row.locker.name === locker) && row.key.toLowerCase().includes(text));
  if (rows.length > 0) return <Table rows={rows} columns={COLUMNS} keyOf={(row) => row.key} />;
  return (
    <Empty title={all.length > 0 ? "No key matches" : "No keys are set"}>
      Scripts set keys with <code>setState</code>, and a setting reads one as <code>{"${@State_KEY}"}</code>.
    </Empty>
  );
}

export function TransientState({ query }: Address) {
  const locker = query.get("locker") ?? "";
  const writable = lockerNames("modify_state");
  const add = () =>
    openEditor([locker, "default"].find((name) => writable.includes(name)) ?? writable[0] ?? "", "none");
  const tools = writable.length > 0 && (
    <Button look="primary" onClick={add}>
      Add a key
    </Button>
  );
  const chooseLocker = onValue((name) => go(linkTo("state", { locker: name })));
  return (
    <Page title="Transient state" about="Values that scripts and settings share. A restart empties them." tools={tools}>
      <div class="card filters">
        <Choice label="Locker" none="All" options={lockerNames("read_state")} value={locker} onInput={chooseLocker} />
        <Field label="Key contains">
          <input type="search" {...bind(sought, "text")} />
        </Field>
      </div>
      <Card title="Keys">{loaded(watch<StateEntry[]>("transientstate", 3000), (all) => entryTable(all, locker))}</Card>
    </Page>
  );
}
