// The parts of a webhooks input's responses that the portal reads.

export type Capability = "ViewEndpointSecret" | "ManageEndpointSecret" | "CreateAttempts" | "ManageEndpoint";
export type DeliveryStatus = "success" | "pending" | "fail" | "sending" | "canceled";

export interface Session {
  appId: string;
  appName: string;
  capabilities: Capability[];
  expiresAt: string;
  /** How long a message is kept unless a delivery of it has failed. */
  historySeconds: number;
}

export interface Endpoint {
  id: string;
  url: string;
  description: string;
  disabled: boolean;
  disabledReason: string | null;
  failingSince: string | null;
  filterTypes: string[] | null;
  channels: string[] | null;
  throttleRate: number | null;
  createdAt: string;
}

export interface EndpointHeaders {
  headers: Record<string, string>;
  /** The names of the headers whose values are never given out. */
  sensitive: string[];
}

export interface EventType {
  name: string;
  description: string;
}

export interface Message {
  id: string;
  eventType: string;
  eventId: string | null;
  channels: string[] | null;
  timestamp: string;
}

export interface Delivery {
  statusText: DeliveryStatus;
  nextAttempt: string | null;
}

export interface Attempt {
  id: string;
  url: string;
  response: string;
  responseStatusCode: number;
  responseDurationMs: number;
  statusText: DeliveryStatus;
  triggerType: number;
  timestamp: string;
}

export interface Task {
  id: string;
  status: "running" | "finished" | "failed";
  data: { messagesSent: number; error: string | null };
}
