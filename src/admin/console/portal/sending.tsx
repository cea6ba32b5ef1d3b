// What makes the gateway send to an endpoint: a test event, a resend and a recovery.
import { h } from "preact";
import { call, path, post } from "../core/api";
import { counted } from "../core/format";
import { announceChange } from "../core/live";
import { Button } from "../parts/basics";
import { ask } from "../parts/dialog";
import { bind, Choice } from "../parts/fields";
import { confirmChange, reportFailure, tell } from "../parts/toasts";
import { loadEventTypes } from "./event_types";
import { textField } from "./form_fields";
import { may, ofApp } from "./link";
import { type Period, PERIOD_NAMES, startOf } from "./periods";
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

async function tellOutcome(task: Task): Promise<void> {
  while (task.status === "running") {
    await new Promise((resolve) => setTimeout(resolve, TASK_EVERY_MS));
    task = (await call<Task>(path`v1/background-task/${task.id}`)).data;
  }
  const sent = `The recovery queued ${counted(task.data.messagesSent, "message")}`;
  if (task.status === "finished") tell("good", `${sent}.`);
  else tell("bad", `${sent}, and then stopped. ${task.data.error ?? ""}`);
  announceChange();
}

/** The API's call for each kind of recovery. */
const RECOVERIES: Record<string, string> = {
  recover: "Those that failed",
  "replay-missing": "Those that it missed, as while it was disabled",
};

export function recoverMessages(endpoint: Endpoint): void {
  const draft = { kind: "recover", period: "Week" };
  const run = async () => {
    const starting = post<Task>(ofApp`endpoint/${endpoint.id}/${draft.kind}`, {
      since: startOf(draft.period as Period),
    });
    await confirmChange(starting, "The recovery has begun.");
    void reportFailure(tellOutcome(await starting));
  };
  ask({
    title: "Recover messages",
    body: () => [
      <p>The endpoint is sent the messages that did not reach it.</p>,
      <Choice
        label="Messages"
        options={Object.keys(RECOVERIES)}
        nameOf={(kind) => RECOVERIES[kind] ?? kind}
        {...bind(draft, "kind")}
      />,
      <Choice label="From the last" options={PERIOD_NAMES} {...bind(draft, "period")} />,
    ],
    offers: () => [{ label: "Recover", run }],
  });
}
