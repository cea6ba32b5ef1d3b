// The polled API responses that several views share.
import { type Live, watch } from "./live";
import { recordBacklog, recordTraffic } from "./samples";
import { may, session } from "./session";
import type { Connector, ErrorGroup, Health, Right, RouteComponent, Status } from "./types";

const NOTHING = { data: [] };

export const maySeeComponents = () => may("read_messages") || may("control");

export const status = (): Live<Status> => (may("read_messages") ? watch("status", 2000, recordBacklog) : {});

export const components = (): Live<RouteComponent[]> =>
  maySeeComponents() ? watch("components", 2000, recordTraffic) : NOTHING;

export const connectors = () => watch<Connector[]>("connectors", 10_000);
export const health = (): Live<Health> => (maySeeComponents() ? watch("health", 2000) : {});

export const errorGroups = (): Live<ErrorGroup[]> =>
  may("read_messages") ? watch("errorqueue/groups", 3000) : NOTHING;

export function namesOf(...kinds: RouteComponent["kind"][]): string[] {
  return (components().data ?? []).filter((each) => kinds.includes(each.kind)).map((each) => each.name);
}

/** The webhooks inputs whose applications the user may read. */
export function webhookInputs(): string[] {
  const inputs = (components().data ?? []).filter(({ kind, type }) => kind === "input" && type === "webhooks");
  return inputs.filter(({ locker }) => may("read_messages", locker.name)).map(({ name }) => name);
}

/** Whether the user has a right in the locker of a component. */
export function mayAt(right: Right, name: string | null): boolean {
  const locker = components().data?.find((each) => each.name === name)?.locker.name;
  return locker === undefined ? session.user?.superuser === true : may(right, locker);
}
