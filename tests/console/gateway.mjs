// A real gateway, and a receiver for it to deliver to, both on loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";

export const program = resolve(process.env.SAFEGATE ?? "build/safegate");
export const TIMEOUT_MS = 30_000;

/** @param {() => unknown} holds */
export async function until(holds) {
  for (const limit = Date.now() + TIMEOUT_MS; !(await holds()); await setTimeout(20)) {
    assert(Date.now() < limit, `it never came true: ${holds.toString()}`);
  }
}

/** It answers with the status that the path names, as in /400, until it is mended. It never answers /hang. */
export class Receiver {
  isMended = false;
  /** @type {{ path: string, body: Buffer, headers: import("node:http").IncomingHttpHeaders }[]} */
  accepted = [];
  origin = "";
  #server = createServer((request, response) => {
    void buffer(request).then((body) => {
      const path = request.url ?? "";
      if (path === "/hang") return;
      const status = this.isMended ? 200 : parseInt(path.slice(1)) || 200;
      if (status === 200) this.accepted.push({ path, body, headers: request.headers });
      response.writeHead(status).end(status === 200 ? "" : body.subarray(0, 200));
    }, response.destroy.bind(response));
  });

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.origin = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (this.#server.address()).port}`;
    return this;
  }

  stop() {
    this.#server.close().closeAllConnections();
  }
}

export class Gateway {
  folder = mkdtempSync(join(tmpdir(), "safegate-console-"));
  intake = "http://127.0.0.1:0";
  admin = "http://127.0.0.1:0";
  token = "";
  shards = 1;
  /** What the latest process has written. */
  log = "";
  /** @type {import("node:child_process").ChildProcess | undefined} */
  process;
  /** @type {Promise<unknown> | undefined} */
  #closed;

  /** @param {string} configuration */
  configure(configuration) {
    writeFileSync(join(this.folder, "safegate.toml"), configuration);
    return this;
  }

  /** A second start takes the admin address of the first. */
  async start() {
    const flags = ["--listen", "127.0.0.1:0", "--admin-listen", new URL(this.admin).host, "--shards", `${this.shards}`];
    const paths = ["--data", "data", "--config", "safegate.toml", "--log-format", "text"];
    const child = spawn(program, ["serve", ...flags, ...paths], { cwd: this.folder });
    this.process = child;
    this.#closed = once(child, "close");
    this.log = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (this.log += String(text)));
    const readyLine = () => /ready: listen=(\S+).* admin=(\S+)\s/.exec(this.log);
    await until(() => readyLine() ?? child.exitCode !== null);
    const [, intake, admin] = readyLine() ?? assert.fail(this.log);
    Object.assign(this, { intake: `http://${intake}`, admin: `http://${admin}` });
    this.token = readFileSync(join(this.folder, "data", "admin.token"), "utf8").trim();
    return this;
  }

  /** @param {string} configuration */
  reload(configuration) {
    return this.configure(configuration).api("reload", "POST");
  }

  /**
   * Fails if the gateway had crashed, does not exit well, or has a sanitizer's report in its log.
   * @param {NodeJS.Signals} signal
   */
  async kill(signal = "SIGKILL") {
    const child = this.process;
    if (!child) return;
    child.kill(signal);
    await this.#closed;
    this.process = undefined;
    assert(child.exitCode === 0 || (signal === "SIGKILL" && child.signalCode === signal), this.log);
    assert.doesNotMatch(this.log, /Sanitizer|runtime error:/);
  }

  stop() {
    return this.kill("SIGTERM");
  }

  async remove() {
    await this.kill().finally(() => rmSync(this.folder, { recursive: true }));
  }

  /**
   * Returns the answer's data.
   * @param {string} path
   * @param {object} [body]
   */
  async api(path, method = "GET", body) {
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(`${this.admin}/api/${path}`, { method, headers, body: body && JSON.stringify(body) });
    const text = await response.text();
    assert(response.ok, text);
    /** @type {unknown} */
    const envelope = JSON.parse(text || "{}");
    return /** @type {{ data: Record<string, unknown> }} */ (envelope).data;
  }

  /**
   * Returns the message's id.
   * @param {string} path
   * @param {string | Uint8Array<ArrayBuffer>} body
   * @param {Record<string, string>} [headers]
   */
  async send(path, body, headers) {
    const response = await fetch(this.intake + path, { method: "POST", body, headers });
    assert.equal(response.status, 204, await response.text());
    return response.headers.get("X-SAFE-Correlation-Id") ?? "";
  }

  /**
   * Sends one after another, and returns their ids.
   * @param {string} path
   * @param {string[]} bodies
   */
  async sendEach(path, bodies) {
    const ids = [];
    for (const body of bodies) ids.push(await this.send(path, body));
    return ids;
  }

  /**
   * The stored body, with one character for each byte.
   * @param {string} id
   */
  async body(id) {
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(`${this.admin}/api/messages/${id}/body`, { headers });
    return Buffer.from(await response.arrayBuffer()).toString("latin1");
  }

  /**
   * @param {"pending" | "error" | "finished"} state
   * @param {number} count
   */
  awaitCount(state, count) {
    return until(async () => (await this.api("status"))[state] === count);
  }
}
