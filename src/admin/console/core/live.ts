// Polls the API to keep what the page shows up to date. A view calls watch() as it draws, and the request is then
// repeated for as long as some view goes on calling.
import { type ApiResponse, ApiError, call, dialect, explain, isOutage } from "./api";
import { redraw } from "./redraw";

export interface Live<T> {
  /** The last good response. It is kept after a lost connection, but not after a refusal. */
  readonly data?: T;
  readonly next?: string | null;
  readonly error?: ApiError;
  /** The nodes of a cluster that did not answer, and whose data is therefore missing. */
  readonly unanswered?: string | null;
}

// A poll waits this many times the CPU time that its request cost the gateway, which keeps each poll to half a percent
// of one core.
const REST_FACTOR = 200;
const LONGEST_REST_MS = 60_000;
const TIMEOUT_MS = 15_000;
const LONGEST_FOLLOWING_MS = 1000;

/** A filtered list can give an empty page with a cursor. This goes on for a while, until a page has something. */
async function callPastEmptyPages<T>(target: string): Promise<ApiResponse<T> & { costMs: number }> {
  const [path = "", query] = target.split("?");
  const parameters = new URLSearchParams(query);
  const until = performance.now() + LONGEST_FOLLOWING_MS;
  let costMs = 0;
  for (let page = target; ; page = `${path}?${parameters.toString()}`) {
    const started = performance.now();
    const response = await call<T>(page, { signal: AbortSignal.timeout(TIMEOUT_MS) });
    costMs += dialect.costMsOf(response.headers, performance.now() - started);
    const isEmpty = Array.isArray(response.data) && response.data.length === 0;
    if (!isEmpty || !response.next || performance.now() > until) return { ...response, costMs };
    parameters.set(dialect.cursorName, response.next);
  }
}

const polls = new Map<string, Pick<Poll<unknown>, "refresh" | "stop" | "wantedIn" | "data" | "error">>();
let drawing = 0;

export const changes = new EventTarget();

class Poll<T> implements Live<T> {
  data?: T;
  next?: string | null;
  error?: ApiError;
  unanswered?: string | null;
  wantedIn = drawing;
  private timer?: number;
  private latestCall = 0;

  constructor(
    private readonly target: string,
    private readonly everyMs: number,
    private readonly onData?: (data: T) => void,
  ) {}

  refresh(): void {
    clearTimeout(this.timer);
    if (this.wantedIn !== drawing) this.stop();
    else if (!document.hidden || this.latestCall === 0) void this.load();
  }

  stop(): void {
    clearTimeout(this.timer);
    ++this.latestCall;
    polls.delete(this.target);
  }

  private async load(): Promise<void> {
    const thisCall = ++this.latestCall;
    const outcome = await callPastEmptyPages<T>(this.target).catch((error: unknown) =>
      error instanceof ApiError ? error : new ApiError(0, explain(error)),
    );
    if (thisCall !== this.latestCall) return;
    const wasOut = this.error !== undefined && isOutage(this.error);
    const restMs = outcome instanceof ApiError ? this.fail(outcome) : this.take(outcome);
    this.timer = setTimeout(() => this.refresh(), restMs);
    // After an outage, refresh the polls that are waiting after a costly request, since their data predates it.
    if (wasOut && !this.error) for (const poll of polls.values()) if (!poll.error) poll.refresh();
    redraw();
  }

  private fail(error: ApiError): number {
    this.error = error;
    if (error.status >= 400 && error.status < 500) this.data = undefined;
    // The portal gets a 422 for a count that ran out of time, which would cost as much again.
    return error.status === 422 ? LONGEST_REST_MS : Math.min(this.everyMs, 5000);
  }

  private take({ data, next, headers, costMs }: ApiResponse<T> & { costMs: number }): number {
    Object.assign(this, { data, next, error: undefined, unanswered: headers.get("X-SAFE-Unanswered") });
    this.onData?.(data);
    return Math.max(this.everyMs, Math.min(costMs * REST_FACTOR, LONGEST_REST_MS));
  }
}

export function watch<T>(target: string, everyMs = 2000, onData?: (data: T) => void): Live<T> {
  let poll = polls.get(target) as Poll<T> | undefined;
  if (!poll) {
    polls.set(target, (poll = new Poll(target, everyMs, onData)));
    poll.refresh();
  }
  poll.wantedIn = drawing;
  return poll;
}

export function beginDrawing(): void {
  ++drawing;
}

// While the page is being drawn, the views further down have not asked yet.
const wantedPolls = () => [...polls.values()].filter((poll) => poll.wantedIn >= drawing - 1);

/** Why something on the page could not be brought up to date. */
export const staleness = () =>
  wantedPolls().find(({ data, error }) => error && (data !== undefined || isOutage(error)))?.error;

export const awaitsFirstAnswer = () => wantedPolls().some(({ data, error }) => data === undefined && !error);

export function refreshAll(): void {
  for (const poll of polls.values()) poll.refresh();
}

export function forgetAll(): void {
  for (const poll of polls.values()) poll.stop();
}

/** Refreshes the page's data. Call it after anything that changes the gateway. */
export function announceChange(): void {
  refreshAll();
  changes.dispatchEvent(new Event("change"));
}
