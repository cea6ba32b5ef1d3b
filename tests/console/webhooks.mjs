// A gateway with a webhooks input, and the calls that a vendor makes to it.
import assert from "node:assert/strict";

const TOKEN = "the-token-of-the-shop";

export const withWebhooks = () => `
[sender.shop]
token = "${TOKEN}"
inputs = ["hooks"]
[input.hooks]
type = "webhooks"
targets = { allow = ["127.0.0.1"] }
retry = { max = 0 }
breaker = false
on_event = "events"
locker = "shop"
[output.events]
type = "sink"
locker = "shop"

[user.reader]
token = "reader"
rights = { shop = ["read_messages"] }
[user.outsider]
token = "outsider"
rights = { default = ["read_messages"], shop = ["control"] }
`;

export class Vendor {
  /** @param {import("./gateway.mjs").Gateway} gateway */
  constructor(gateway) {
    this.gateway = gateway;
  }

  /**
   * @param {string} path
   * @param {object | string} [body] A call with a body is a POST.
   */
  async call(path, body) {
    const response = await fetch(`${this.gateway.intake}/in/hooks/api/v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${TOKEN}` },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    assert(response.ok, text);
    /** @type {unknown} */
    const answer = JSON.parse(text || "{}");
    return /** @type {Record<string, unknown> & { id: string, url: string }} */ (answer);
  }

  /** Makes the application acme, and two event types. */
  async start(name = "Acme Ltd") {
    await this.call("app", { name, uid: "acme" });
    await this.call("event-type", { name: "order.paid", description: "An order has been paid for." });
    await this.call("event-type", { name: "order.shipped", description: name });
    return this;
  }

  /**
   * Returns the endpoint's id.
   * @param {string} url
   */
  async addEndpoint(url, fields = {}) {
    return (await this.call("app/acme/endpoint", { url, ...fields })).id;
  }

  /** Returns the message's id. */
  async send(payload = '{"order": 1}') {
    return (await this.call("app/acme/msg", `{"eventType": "order.paid", "payload": ${payload}}`)).id;
  }

  async link(fields = {}) {
    return (await this.call("auth/app-portal-access/acme", fields)).url;
  }
}
