// Reads the answers and the refusals of a webhooks input's API.
import type { Dialect } from "../core/api";
import { indentedJson } from "../core/body";

// This API does not say what a call cost. With this share of its time, a poll rests ten times as long as it waited.
const COST_SHARE = 1 / 20;

/** Cuts a message's payload out of the answer's text, since parsing it would round long numbers. */
function payloadIn(text: string): string {
  const [, payload = ""] = /\n {2}"payload": ([^]*?),?\n(?: {2}"|\})/.exec(indentedJson(text) ?? "") ?? [];
  return payload.replace(/\n {2}/g, "\n");
}

export const WEBHOOKS_DIALECT: Dialect = {
  cursorName: "iterator",
  readAnswer(text) {
    const json = JSON.parse(text) as { data?: unknown; done?: boolean; iterator?: string | null };
    if ("payload" in json) return { data: { ...json, payload: payloadIn(text) } };
    return json.done === undefined ? { data: json } : { data: json.data, next: json.done ? null : json.iterator };
  },
  readRefusal(json) {
    const { detail } = json as { detail?: string | { loc: string[]; msg: string }[] };
    return Array.isArray(detail) ? { message: detail[0]?.msg, field: detail[0]?.loc[1] } : { message: detail };
  },
  costMsOf: (_headers, elapsedMs) => elapsedMs * COST_SHARE,
};
