import { parametersOf } from "../core/address";
import { call } from "../core/api";
import type { EventType } from "./types";

/** Returns all the event types that customers may choose from. */
export async function loadEventTypes(iterator?: string): Promise<EventType[]> {
  const { data, next } = await call<EventType[]>(
    `v1/event-type?${parametersOf({ limit: "250", iterator }).toString()}`,
  );
  return next ? [...data, ...(await loadEventTypes(next))] : data;
}
