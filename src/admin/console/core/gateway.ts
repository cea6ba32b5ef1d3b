// The answers that several views share.
import { type Live, watch } from "./live";
import { recordBacklog, recordTraffic } from "./pulse";
import { may } from "./session";
import type { Alert, Backlog, Connector, ErrorGroup, RouteComponent, Status } from "./types";

const NOTHING = { data: [] };

export const maySeeComponents = () => may("read_messages") || may("control");

export const status = (): Live<Status> => (may("read_messages") ? watch("status", 2000, recordBacklog) : {});

export const components = (): Live<RouteComponent[]> =>
  maySeeComponents() ? watch("components", 2000, recordTraffic) : NOTHING;

export const connectors = () => watch<Connector[]>("connectors", 10_000);
export const alerts = (): Live<Alert[]> => (maySeeComponents() ? watch("alerts", 3000) : NOTHING);
export const backlogs = (): Live<Backlog[]> => (may("read_messages") ? watch("backlogs", 3000) : NOTHING);

export const errorGroups = (): Live<ErrorGroup[]> =>
  may("read_messages") ? watch("errorqueue/groups", 3000) : NOTHING;

export function namesOf(...kinds: RouteComponent["kind"][]): string[] {
  return (components().data ?? []).filter((each) => kinds.includes(each.kind)).map((each) => each.name);
}
