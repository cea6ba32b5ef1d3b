// What the console reads of the API's answers. /api/openapi.json has them whole.

export type Right = "read_messages" | "modify_messages" | "control" | "read_state" | "modify_state";
export type Breaker = "off" | "closed" | "open" | "probing";
export type MessageState = "pending" | "error" | "finished" | "cancelled" | "discarded";
export type Action = "reprocess" | "reinject" | "redirect" | "retry-now" | "cancel" | "delete";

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
  pending: number;
  finished: number;
  error: number;
  partial: boolean;
  storage: { used_bytes: number; limit_bytes: number };
}

export interface Alert {
  name: string;
  component: string | null;
  level: "warning" | "alarm";
  since: string;
  text: string;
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
  breaker: Breaker;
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
  key: "to" | "on_success" | "on_reply" | "on_failure" | "destination";
  rule: number;
  if: Record<string, string>;
  script: boolean;
  to: string;
}

export interface Backlog {
  output: string;
  backlog: number;
  oldest_received_at: string | null;
  last_error: string | null;
  last_error_at: string | null;
  last_error_copy: string | null;
}

export interface ErrorGroup {
  component: string;
  cause: string | null;
  count: number;
  last_failed_at: string;
  error_detail: string | null;
}

export interface Destination {
  destination: string;
  backlog: number;
  oldest_received_at: string | null;
  in_flight: number;
  troubled: boolean;
  paused: boolean;
  breaker: Breaker;
  last_error: string | null;
  last_error_at: string | null;
}

interface Whereabouts {
  id: string;
  component: string | null;
  target: string | null;
  destination: string | null;
  attempts: number;
  cause: string | null;
  failed_at: string | null;
}

export interface MessageSummary extends Whereabouts {
  state: MessageState;
  received_at: string;
  input: string;
  method: string;
  copy: string;
  error_detail: string | null;
}

export interface Copy extends Whereabouts {
  state: MessageState | "continued";
  due: string | null;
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
}

export type Properties = Record<string, string | string[]>;

export interface Message extends MessageSummary {
  expires_at: string | null;
  order_key: string | null;
  properties: Properties;
  copies: Copy[];
  events: MessageEvent[];
}

export interface Job {
  id: string;
  action: Action | "edit";
  state: "running" | "done";
  user: string;
  cancelled: boolean;
  matched: number;
  done: number;
  failed: number;
  last_error: string | null;
  started_at: string;
}

export interface StateEntry {
  key: string;
  value: string;
  expiry: string | null;
  locker: Locker;
}
