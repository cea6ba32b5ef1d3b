// The actions on messages: on one, on a selection, or on all that a search finds.
import { type ComponentChildren, h } from "preact";
import { explain, path, request } from "../core/api";
import { counted, inWords } from "../core/format";
import { namesOf } from "../core/gateway";
import { announceChange } from "../core/live";
import type { Action, MessageState, MessageSummary } from "../core/types";
import { Facts, Notice } from "./basics";
import { ask } from "./dialog";
import { bind, Choice } from "./fields";
import { startJob, tellOutcome } from "./jobs";
import { reportFailure } from "./toasts";

const EFFECTS: Record<Action, string> = {
  reprocess: "Each is tried again where it failed, with fresh retries.",
  "retry-now": "Each makes its next attempt now.",
  redirect: "Each goes to the output that you choose.",
  reinject: "Each starts again from its input, so outputs that have sent it already will send it again.",
  cancel: "No further attempt is made. Each stays in the history, from where it can be reinjected.",
  delete: "Each is removed with its body and events. This cannot be undone.",
};
const CALLS_AT_ONCE = 4;

export const labelOf = (action: Action) => (action === "cancel" ? "Cancel delivery" : inWords(action));

/** The actions that can apply in a state, the likeliest first. Only a failure can be reprocessed. */
export function actionsFor(state: MessageState, hasFailed: boolean): Action[] {
  if (state === "pending") return ["retry-now", "redirect", "cancel"];
  if (state === "error") return ["reprocess", "redirect", "reinject", "cancel", "delete"];
  return [...(hasFailed ? (["reprocess"] as const) : []), "redirect", "reinject", "delete"];
}

function confirm(action: Action, whom: string, more: ComponentChildren, run: (order: object) => Promise<void>): void {
  const draft = { to: "" };
  const outputs = () => namesOf("output", "filter").filter((name) => name !== "callback");
  const start = () => {
    if (action === "redirect" && !draft.to) throw new Error("choose an output");
    return run(action === "redirect" ? draft : {});
  };
  ask({
    title: `${labelOf(action)}: ${whom}`,
    body: () => [
      <p>{EFFECTS[action]}</p>,
      more,
      action === "redirect" && <Choice label="To" none="Choose…" options={outputs()} {...bind(draft, "to")} />,
    ],
    offers: [{ label: labelOf(action), isDangerous: action === "delete" || action === "cancel", run: start }],
  });
}

type Subject = Pick<MessageSummary, "id" | "copy" | "state">;

function send(action: Action, { id, copy, state }: Subject, order: object): Promise<Response> {
  if (action === "delete") return request(path`messages/${id}`, { method: "DELETE" });
  // Giving up on a failed copy must not take with it the others, which may still be on their way.
  const isForCopy = state === "error" && (action === "cancel" || action === "redirect");
  return request(path`messages/${isForCopy ? copy : id}/${action}`, { method: "POST", body: order });
}

async function sendEach(action: Action, subjects: Subject[], order: object): Promise<void> {
  const outcome = { action, done: 0, failed: 0, last_error: "" };
  const remaining = subjects.values();
  const work = async () => {
    for (const subject of remaining) {
      try {
        await send(action, subject, order);
        ++outcome.done;
      } catch (error) {
        ++outcome.failed;
        outcome.last_error = explain(error);
      }
    }
  };
  await Promise.all(Array.from({ length: CALLS_AT_ONCE }, work));
  announceChange();
  if (outcome.done === 0) throw new Error(outcome.last_error);
  tellOutcome(outcome);
}

export function actOn(action: Action, subjects: Subject[], onDone?: () => void): void {
  const run = (order: object) => sendEach(action, subjects, order).then(onDone);
  if (action === "reprocess" || action === "retry-now") reportFailure(run({}));
  else confirm(action, counted(subjects.length, "message"), null, run);
}

export function actOnSearch(action: Action, filter: URLSearchParams, expected?: number): void {
  const rows = [...filter].map(([name, value]): [string, string] => [inWords(name), value]);
  const scope =
    rows.length > 0 ? <Facts rows={rows} /> : <Notice tone="warn">There is no filter: this is every message.</Notice>;
  const whom = expected === undefined ? "all that match" : counted(expected, "message");
  confirm(action, whom, scope, (order) => startJob({ action, ...order }, filter, expected));
}
