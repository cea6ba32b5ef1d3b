// A gateway with the webhooks input "hooks", its sender "shop", and a receiver for the endpoints.
import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { ApiException, Svix, Webhook } from "svix";
import { Gateway, Receiver, program, until } from "../console/gateway.mjs";

export { until };
export const TOKEN = "the-shop's-token";
export const EVER = { since: new Date(0) };
export const run = promisify(execFile);

/**
 * @typedef {object} Settings
 * @property {Record<string, string>} [input] The input's keys, as TOML. An empty value leaves a key out.
 * @property {string} [sender] More keys of the sender.
 * @property {string} [more] More tables.
 * @property {number} [shards]
 */

export class Shop {
  gateway = new Gateway();
  receiver = new Receiver();
  #applications = 0;

  /**
   * In the settings, RECEIVER stands for the receiver's origin.
   * @param {import("node:test").TestContext} t
   * @param {Settings} [settings]
   */
  static async start(t, settings = {}) {
    const shop = new Shop();
    // A clean stop lets the sanitizers look for leaks.
    t.after(async () => {
      shop.receiver.stop();
      await shop.gateway.stop().finally(() => shop.gateway.remove());
    });
    await shop.receiver.start();
    shop.gateway.shards = settings.shards ?? 2;
    await shop.configure(settings).start();
    return shop;
  }

  /** @param {Settings} settings */
  configure({ input, sender = "", more = "" }) {
    const usual = { targets: '{ allow = ["127.0.0.1"] }', retry: '{ max = 1, interval = "10ms" }', breaker: "false" };
    const keys = Object.entries({ ...usual, ...input }).map(([key, value]) => value && `${key} = ${value}`);
    const text = `
      [sender.shop]
      token = "${TOKEN}"
      inputs = ["hooks"]
      ${sender}
      [input.hooks]
      type = "webhooks"
      ${keys.join("\n")}
      ${more}`;
    return this.gateway.configure(text.replaceAll("RECEIVER", this.receiver.origin));
  }

  /** @param {Settings} settings */
  reload(settings) {
    return this.configure(settings).api("reload", "POST");
  }

  async crash(shards = this.gateway.shards) {
    await this.gateway.kill();
    this.gateway.shards = shards;
    await this.gateway.start();
  }

  /** @param {string[]} words */
  async command(...words) {
    const flags = ["--config", "safegate.toml", "--data", "data"];
    return (await run(program, [...words, ...flags], { cwd: this.gateway.folder })).stdout;
  }

  client(token = TOKEN, input = "hooks") {
    return new Svix(token, { serverUrl: `${this.gateway.intake}/in/${input}`, numRetries: 0 });
  }

  get svix() {
    return this.client();
  }

  /**
   * A call that the library cannot make.
   * @param {string} method
   * @param {string} path
   * @param {string | Uint8Array<ArrayBuffer>} [body]
   */
  async call(method, path, body, token = TOKEN, input = "hooks") {
    const headers = { Authorization: `Bearer ${token}` };
    const response = await fetch(`${this.gateway.intake}/in/${input}/api/v1/${path}`, { method, headers, body });
    const text = await response.text();
    /** @type {unknown} */
    const json = JSON.parse(text || "{}");
    return { status: response.status, text, json: /** @type {Record<string, unknown>} */ (json) };
  }

  /**
   * Makes an application with an endpoint for each of the receiver's paths, and returns the ids of them all.
   * @param {string[]} paths
   */
  async application(...paths) {
    const { id } = await this.svix.application.create({ name: `Customer ${++this.#applications}` });
    const ids = [id];
    for (const path of paths) ids.push(await this.endpoint(id, path));
    return ids;
  }

  /**
   * @param {string} app
   * @param {string} path
   * @param {Partial<import("svix").EndpointIn>} [fields]
   */
  async endpoint(app, path, fields) {
    return (await this.svix.endpoint.create(app, { url: this.receiver.origin + path, ...fields })).id;
  }

  /**
   * @param {string} app
   * @param {Partial<import("svix").MessageIn>} [fields]
   */
  async send(app, fields) {
    return (await this.svix.message.create(app, { eventType: "order.paid", payload: { order: 1 }, ...fields })).id;
  }

  /**
   * @param {string} app
   * @param {number} count
   */
  async sendMany(app, count) {
    /** @type {string[]} */
    const ids = [];
    while (ids.length < count) {
      const length = Math.min(32, count - ids.length);
      ids.push(...(await Promise.all(Array.from({ length }, () => this.send(app)))));
    }
    return ids;
  }

  /** @param {string} path */
  at(path) {
    return this.receiver.accepted.filter((request) => request.path === path);
  }

  /** @param {string} path */
  idsAt(path) {
    return this.at(path).map((request) => String(request.headers["webhook-id"]));
  }

  /**
   * Waits for the message to be accepted at the path, and returns that request.
   * @param {string} path
   * @param {string} id
   */
  async arrival(path, id) {
    await until(() => this.idsAt(path).includes(id));
    return this.at(path)[this.idsAt(path).indexOf(id)];
  }

  /** Waits until no copy is pending. */
  settle() {
    return until(async () => (await this.gateway.api("status")).queued === 0);
  }

  /**
   * Returns the endpoint's counts that are not zero.
   * @param {string} app
   * @param {string} endpoint
   */
  async stats(app, endpoint) {
    const counts = await this.svix.endpoint.getStats(app, endpoint);
    return Object.fromEntries(Object.entries(counts).filter(([, count]) => count !== 0));
  }

  /**
   * Waits for the task and its deliveries, and returns how many messages it has sent.
   * @param {Promise<{ id: string }>} started
   */
  async finish(started) {
    const { id } = await started;
    await until(async () => `${(await this.svix.backgroundTask.get(id)).status}` === "finished");
    await this.settle();
    const { json } = await this.call("GET", `background-task/${id}`);
    return /** @type {{ messagesSent: number }} */ (json.data).messagesSent;
  }

  /**
   * @param {"pause" | "resume"} action
   * @param {string} flow
   */
  steer(action, flow) {
    return this.gateway.api(`flows/${action}`, "POST", { sender: "shop", flow });
  }
}

/**
 * Checks that the call is refused in the API's shape, and returns the error's code or the place of its field.
 * @param {Promise<unknown>} call
 * @param {number} status
 */
export async function refused(call, status) {
  const error = await call.then(
    (value) => assert.fail(`it was not refused: ${JSON.stringify(value)}`),
    (/** @type {unknown} */ thrown) => thrown,
  );
  assert(error instanceof ApiException, String(error));
  assert.equal(error.code, status, error.message);
  /** @type {unknown} */
  const body = typeof error.body === "string" ? JSON.parse(error.body) : error.body;
  if (status === 422) return /** @type {{ detail: { loc: string[] }[] }} */ (body).detail[0].loc.join(".");
  const { code, detail } = /** @type {{ code: string, detail: unknown }} */ (body);
  assert.equal(typeof detail, "string");
  return code;
}

/** @typedef {{ limit: number, iterator: string | null }} PageRequest */

/**
 * Reads a list in pages of two.
 * @template Item
 * @param {(at: PageRequest) => Promise<{ data: Item[], iterator?: string | null, done: boolean }>} list
 * @returns {Promise<Item[]>}
 */
export async function everyPage(list) {
  /** @type {Item[]} */
  const items = [];
  for (let page = await list({ limit: 2, iterator: null }); ;) {
    assert(page.data.length === 2 || (page.done && page.data.length < 2));
    items.push(...page.data);
    if (page.done) return items;
    page = await list({ limit: 2, iterator: page.iterator ?? null });
  }
}

/** @param {{ id: string }[] | { data: { id: string }[] }} list */
export const idsOf = (list) => ("data" in list ? list.data : list).map((item) => item.id);

/** @param {string} id */
export const operatorsId = (id) => id.replace("msg_", "safe-");

/**
 * Whether Svix's library takes the request, both by its webhook- headers and by its svix- headers.
 * @param {Receiver["accepted"][number]} request
 * @param {string} secret
 */
export function verifies(request, secret) {
  return ["webhook-", "svix-"].every((prefix) => {
    const headers = Object.entries(request.headers).filter(([name]) => name.startsWith(prefix));
    try {
      new Webhook(secret).verify(
        request.body,
        Object.fromEntries(headers.map(([name, value]) => [name, String(value)])),
      );
      return true;
    } catch {
      return false;
    }
  });
}
