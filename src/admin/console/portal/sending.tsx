// What makes the gateway send to an endpoint: a test event, a resend and a recovery.
import { h } from "preact";
import { call, path, post } from "../core/api";
import { counted } from "../core/format";
import { announceChange } from "../core/live";
import { Button, Notice } from "../parts/basics";
import { ask } from "../parts/dialog";
import { bind, Choice } from "../parts/fields";
import { confirmChange, reportFailure, tell } from "../parts/toasts";
import { loadEventTypes } from "./event_types";
import { textField } from "./form_fields";
import { link, may, ofApp } from "./link";
import { type Period, PERIOD_NAMES, PERIODS, startOf } from "./periods";
import type { Endpoint, Task } from "./types";

const TASK_EVERY_MS = 500;

export const maySendTo = (endpoint: Endpoint) => may("CreateAttempts") && !endpoint.disabled;

export async function sendTestEvent(endpoint: Endpoint): Promise<void> {
  const types = endpoint.filterTypes ?? (await loadEventTypes()).map(({ name }) => name);
  const draft = { eventType: types[0] ?? "test" };
  const run = () =>
    confirmChange(post(ofApp`endpoint/${endpoint.id}/send-example`, draft), "The test event is on its way.");
  ask({
    title: "Send a test event",
    fields: types.length > 0 ? [] : ["eventType"],
    body: () => [
      <p>Only this endpoint gets the example, which is signed and retried as any message is.</p>,
      types.length > 0 ? (
        <Choice label="Event type" options={types} {...bind(draft, "eventType")} />
      ) : (
        textField({ draft, name: "eventType", label: "Event type" })
      ),
    ],
    offers: () => [{ label: "Send", run }],
  });
}

export function ResendButton({ message, endpoint }: { message: string; endpoint: Endpoint }) {
  const target = ofApp`msg/${message}/endpoint/${endpoint.id}/resend`;
  const resend = () => reportFailure(confirmChange(post(target), "The message is on its way again."));
  return maySendTo(endpoint) ? <Button onClick={resend}>Resend</Button> : null;
}

async function ending(task: Task): Promise<Task> {
  while (task.status === "running") {
    await new Promise((resolve) => setTimeout(resolve, TASK_EVERY_MS));
    task = (await call<Task>(path`v1/background-task/${task.id}`)).data;
  }
  return task;
}

async function tellOutcome(started: Task[]): Promise<void> {
  const tasks = await Promise.all(started.map(ending));
  const count = tasks.reduce((sum, { data }) => sum + data.messagesSent, 0);
  const sent = `The recovery queued ${counted(count, "message")}`;
  const stopped = tasks.find(({ status }) => status !== "finished");
  if (stopped) tell("bad", `${sent}, and then stopped. ${stopped.data.error ?? ""}`);
  else tell("good", `${sent}.`);
  announceChange();
}

/** The API's calls for each kind of recovery. */
const RECOVERIES: Record<string, string[]> = {
  "All that did not reach it": ["recover", "replay-missing"],
  "Those that failed": ["recover"],
  "Those that it missed, as while it was disabled": ["replay-missing"],
};

export function recoverMessages(endpoint: Endpoint): void {
  const draft = { kind: "All that did not reach it", period: "Week" };
  const calls = () => RECOVERIES[draft.kind] ?? [];
  const keptMs = (link.session?.historySeconds ?? 0) * 1000;
  const run = async () => {
    const since = startOf(draft.period as Period);
    const starting = Promise.all(calls().map((name) => post<Task>(ofApp`endpoint/${endpoint.id}/${name}`, { since })));
    await confirmChange(starting, "The recovery has begun.");
    void reportFailure(tellOutcome(await starting));
  };
  ask({
    title: "Recover messages",
    body: () => [
      <p>The endpoint is sent the messages that did not reach it.</p>,
      <Choice label="Messages" options={Object.keys(RECOVERIES)} {...bind(draft, "kind")} />,
      <Choice label="From the last" options={PERIOD_NAMES} {...bind(draft, "period")} />,
      calls().includes("replay-missing") && PERIODS[draft.period as Period] > keptMs ? (
        <Notice tone="warn">
          Messages that it missed before {new Date(Date.now() - keptMs).toLocaleString()} may no longer be stored.
        </Notice>
      ) : null,
    ],
    offers: () => [{ label: "Recover", run }],
  });
}
