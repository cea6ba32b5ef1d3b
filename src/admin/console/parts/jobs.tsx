// Starts a job, and shows its progress on every view until it ends.
import { h } from "preact";
import { call, path, post } from "../core/api";
import { count, counted, inWords } from "../core/format";
import { announceChange } from "../core/live";
import { redraw } from "../core/redraw";
import type { Job } from "../core/types";
import { Button } from "./basics";
import { confirmChange, reportFailure, showToast, tell } from "./toasts";

const FOLLOW_EVERY_MS = 400;

export function cancelJob(job: Job): void {
  reportFailure(confirmChange(post(path`jobs/${job.id}/cancel`), "The job is stopping."));
}

export function tellOutcome(outcome: Pick<Job, "action" | "done" | "failed" | "last_error">): void {
  const { action, done, failed, last_error } = outcome;
  const text = `${inWords(action)}: ${counted(done, "message")} done`;
  if (failed === 0) tell("good", `${text}.`);
  else tell("bad", `${text}, ${count(failed)} not. ${last_error ?? ""}`);
}

async function follow(started: Job, expected?: number): Promise<void> {
  let job = started;
  const remove = showToast({
    tone: "info",
    body: () => (
      <div class="job">
        <span>
          {inWords(job.action)}: {count(job.done)} {expected ? `of about ${count(expected)}` : "so far"}
        </span>
        {expected ? <progress max={expected} value={job.done + job.failed} /> : <progress />}
        <Button onClick={() => cancelJob(job)}>Stop</Button>
      </div>
    ),
  });
  try {
    while (job.state === "running") {
      await new Promise((resolve) => setTimeout(resolve, FOLLOW_EVERY_MS));
      job = (await call<Job>(path`jobs/${job.id}`)).data;
      redraw();
    }
    tellOutcome(job);
  } finally {
    remove();
    announceChange();
  }
}

export async function startJob(order: object, filter: URLSearchParams, expected?: number): Promise<void> {
  const valuesOf = (name: string) => (name === "property" ? filter.getAll(name) : filter.get(name));
  const members = [...filter.keys()].map((name) => [name, valuesOf(name)] as const);
  const job = await post<Job>("jobs", { ...order, filter: Object.fromEntries(members), all: members.length === 0 });
  reportFailure(follow(job, expected));
}
