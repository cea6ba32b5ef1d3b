// The parts of the API's responses that the console reads. /api/openapi.json describes them in full.

export type Right = "read_messages" | "modify_messages" | "control" | "read_state" | "modify_state";
export type Breaker = "off" | "closed" | "open" | "probing";
export type MessageState = "pending" | "error" | "finished" | "cancelled" | "discarded";
export type Action = "reprocess" | "retry-now" | "resend" | "redirect" | "reinject" | "edit" | "cancel" | "delete";
export type HealthState = "healthy" | "failing" | "hanging" | "discarding" | "paused" | "stopped";

export interface Locker {
  id: string;
  name: string;
}

export interface User {
  name: string;
  superuser: boolean;
  lockers: (Locker & { rights: Right[] })[];
}

export interface Status {
  version: string;
  uptime_seconds: number;
  node?: string;
  leader: string | null;
  nodes: string[] | null;
  queued: number;
  pending: number;
  finished: number;
  error: number;
  partial: boolean;
  storage: { used_bytes: number; limit_bytes: number };
  last_reload: { at: string; ok: boolean; messages: string[] } | null;
}

export interface Problem {
  kind:
    | Exclude<HealthState, "healthy">
    | "breaker_open"
    | "error_queue"
    | "storage_full"
    | "no_leader"
    | "audit_failing"
    | "flows_paused"
    | "reload_failed"
    | "alert"
    | "unanswered";
  component: string | null;
  destination: string | null;
  text: string;
  since: string | null;
  count: number | null;
  status: number | null;
  error: string | null;
}

export interface Health {
  ok: boolean;
  problems: Problem[];
  omitted: number;
}

export interface Period {
  sent: number;
  failed: number;
  step_seconds: number;
  sent_series: number[];
  failed_series: number[];
}

export interface RouteComponent {
  name: string;
  id: string;
  kind: "input" | "filter" | "output";
  type: string;
  locker: Locker;
  state: "running" | "stopped";
  health: HealthState;
  last_error: string | null;
  last_error_at: string | null;
  retries_exceeded: "error" | "stop" | "discard" | null;
  schedule: { cron: string; timezone: string; missed: "last" | "all" | "skip"; next_tick_at: string | null } | null;
  breaker: Breaker;
  received: number;
  queued: number;
  sent: number;
  errors: number;
  failed_queue: number;
  failed_archive: number;
  failed_total: number;
  failed_since_reset: number;
  continues_on_success: boolean;
  continues_on_failure: boolean;
  throughput: { hour: Period; day: Period };
}

export interface Connector {
  from: string;
  key: "to" | "on_success" | "on_reply" | "on_event" | "on_failure" | "call" | "destination";
  rule: number;
  if: Record<string, string>;
  script: boolean;
  dynamic?: boolean;
  to: string;
}

export interface ErrorGroup {
  component: string;
  cause: string | null;
  status: number | null;
  count: number;
  last_failed_at: string;
  error_detail: string | null;
}

export interface Destination {
  destination: string;
  backlog: number;
  oldest_received_at: string | null;
  in_flight: number;
  health: HealthState;
  may_control: boolean;
  paused: boolean;
  breaker: Breaker;
  last_error: string | null;
  last_error_at: string | null;
}

export interface Flow extends Omit<Destination, "destination"> {
  sender: string | null;
  flow: string;
  concurrency: number | null;
  rate: string | null;
}

export interface ApplicationSummary {
  input: string;
  id: string;
  uid: string | null;
  name: string;
  endpoint_count: number;
  disabled_count: number;
  created_at: string;
}

export interface Application extends ApplicationSummary {
  endpoints: Endpoint[];
}

export interface Endpoint {
  id: string;
  uid: string | null;
  url: string;
  description: string;
  event_types: string[];
  channels: string[];
  header_names: string[];
  rate: string | null;
  disabled: boolean;
  disabled_reason: string | null;
}

export interface Copy {
  id: string;
  key: string;
  etag: string;
  current: boolean;
  unsent_edit: boolean;
  state: MessageState | "continued";
  component: string | null;
  target: string | null;
  destination: string | null;
  attempts: number;
  cause: string | null;
  status: number | null;
  error_detail: string | null;
  failed_at: string | null;
  due: string | null;
  delayed: boolean;
  expires_at: string | null;
  order_key: string | null;
  actions: Action[];
}

export interface Match extends Copy {
  excerpt: string;
}

interface MessageSummary {
  id: string;
  state: MessageState;
  received_at: string;
  input: string | null;
  sender: string | null;
  flow: string | null;
  trace: string | null;
  method: string;
}

export interface FoundMessage extends MessageSummary {
  match_count: number;
  matches: Match[];
}

export interface MessageEvent {
  time: string;
  type: string;
  copy: string;
  component: string;
  attempt?: number;
  result?: "success" | "failure";
  status?: number | null;
  cause?: string;
  detail?: string | null;
  answer?: string | null;
  user?: string | null;
  job?: string | null;
}

export interface Step {
  time: string;
  type: string;
  copy: string;
  component: string | null;
  user: string | null;
  /** The keys of the copies that have the body after the step and before it. */
  key: string;
  key_before: string | null;
  body_changed: boolean;
  /** Null if the user may not see them. */
  properties: { name: string; before: string[]; after: string[] }[] | null;
}

export type Properties = Record<string, string | string[]>;

export interface Message extends MessageSummary {
  /** The id of the principal copy. `key` is that copy's key. */
  copy: string;
  key: string;
  etag: string;
  actions: Action[];
  has_original: boolean;
  properties: Properties;
  copies: Copy[];
  events: MessageEvent[];
}

export interface ActionResult {
  copies: number;
  queued: number;
  notices: string[];
}

export interface PreviewPage {
  as_of: string;
  messages: number;
  copies: number;
  by_output: { output: string; copies: number }[];
  refused: number;
  refusal: string | null;
  notices: string[];
  next: string | null;
}

export interface Job {
  id: string;
  action: Action;
  state: "running" | "done" | "failed";
  filter: Record<string, string | string[]>;
  to: string | null;
  user: string;
  cancelled: boolean;
  matched: number;
  done: number;
  failed: number;
  skipped: number;
  outcome: { queued: number; delivered: number; failed: number; unknown: number } | null;
  notices: string[];
  last_error: string | null;
  started_at: string;
}

export interface StateEntry {
  key: string;
  value: string;
  expiry: string | null;
  locker: Locker;
}
