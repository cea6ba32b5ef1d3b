import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test } from "node:test";
import { Ordering } from "svix";
import { Receiver } from "../console/gateway.mjs";
import { EVER, Shop, everyPage, idsOf, refused, until, verifies } from "./shop.mjs";

const EVENTS = { on_event: '"events"' };
const EVENT_OUTPUT = '[output.events]\ntype = "http"\nurl = "RECEIVER/events"';
const RETRY_FOR_EVER = { retry: '{ max = -1, interval = "20ms", backoff = "fixed" }' };
// A backlog of 40 would outlast the wait if each message needed a probe of its own.
const WITH_BREAKER = { ...RETRY_FOR_EVER, breaker: '{ failures = 2, cooldown = "1s" }' };

/** @param {Shop} shop */
function eventsAt(shop) {
  return shop.at("/events").map((request) => {
    /** @type {unknown} */
    const event = JSON.parse(String(request.body));
    return /** @type {{ type: string, data: Record<string, unknown> }} */ (event);
  });
}

/**
 * @param {Shop} shop
 * @param {string} endpoint
 */
async function flowOf(shop, endpoint) {
  /** @type {unknown} */
  const flows = await shop.gateway.api(`flows?search=${endpoint}`);
  return /** @type {{ rate: unknown, breaker: unknown }[]} */ (flows)[0];
}

test("an endpoint is made, listed, changed and deleted", async (t) => {
  const shop = await Shop.start(t);
  const { endpoint } = shop.svix;
  const [app, ...ids] = await shop.application("/1", "/2");
  const url = `${shop.receiver.origin}/3?a=b`;
  const made = await endpoint.create(app, {
    url,
    uid: "main",
    description: "d",
    channels: ["c"],
    metadata: { a: "b" },
  });
  assert.deepEqual(await endpoint.get(app, "main"), made);
  ids.push(made.id);
  assert.deepEqual(idsOf(await everyPage((at) => endpoint.list(app, { ...at, order: Ordering.Ascending }))), ids);
  assert.deepEqual(idsOf(await everyPage((at) => endpoint.list(app, at))), [...ids].reverse());
  await refused(endpoint.create(app, { url, uid: "main" }), 409);
  await refused(endpoint.patch(app, ids[0], { uid: "main" }), 409);

  const secret = await endpoint.getSecret(app, "main");
  const patched = await endpoint.patch(app, "main", { channels: null, disabled: true });
  assert.deepEqual([patched.url, patched.description, patched.channels, patched.disabled], [url, "d", null, true]);
  const put = await endpoint.update(app, "main", { url });
  assert.deepEqual([put.id, put.uid, put.description, put.metadata, put.disabled], [made.id, "main", "", {}, false]);
  assert.deepEqual(await endpoint.getSecret(app, "main"), secret);
  assert.equal((await endpoint.update(app, "other", { url })).uid, "other");

  await endpoint.delete(app, "main");
  await refused(endpoint.get(app, made.id), 404);
  await refused(endpoint.delete(app, made.id), 404);
  await refused(endpoint.update(app, made.id, { url }), 404);
});

test("types, channels and disabling choose the endpoints", async (t) => {
  const shop = await Shop.start(t);
  await shop.svix.eventType.create({ name: "a", description: "" });
  const [app] = await shop.application("/all");
  await shop.endpoint(app, "/type", { filterTypes: ["a"] });
  await shop.endpoint(app, "/channel", { channels: ["x", "y"] });
  await shop.endpoint(app, "/both", { filterTypes: ["a"], channels: ["x"] });
  await shop.endpoint(app, "/off", { disabled: true });
  await shop.call("POST", `app/${app}/endpoint`, `{"url": "${shop.receiver.origin}/v2", "eventTypes": ["a"]}`);
  await shop.application("/stranger");
  /** @param {Partial<import("svix").MessageIn>} fields */
  const reached = async (fields) => {
    await shop.send(app, fields);
    await shop.settle();
    return shop.receiver.accepted
      .splice(0)
      .map((request) => request.path)
      .sort();
  };
  assert.deepEqual(await reached({ eventType: "b" }), ["/all"]);
  assert.deepEqual(await reached({ eventType: "a" }), ["/all", "/type", "/v2"]);
  assert.deepEqual(await reached({ eventType: "b", channels: ["z", "y"] }), ["/all", "/channel"]);
  assert.deepEqual(await reached({ eventType: "a", channels: ["x"] }), ["/all", "/both", "/channel", "/type", "/v2"]);
});

test("secrets sign through a rotation, also for a message that waits", async (t) => {
  const shop = await Shop.start(t);
  const { endpoint } = shop.svix;
  const [app] = await shop.application();
  const first = randomBytes(32).toString("base64");
  const id = await shop.endpoint(app, "/", { secret: first });
  const current = async () => (await endpoint.getSecret(app, id)).key;
  assert.equal(await current(), `whsec_${first}`);
  /** @param {string[]} secrets */
  const signers = async (...secrets) => {
    const request = await shop.arrival("/", await shop.send(app));
    return secrets.map((secret) => verifies(request, secret));
  };

  await endpoint.rotateSecret(app, id, {}, { idempotencyKey: "once" });
  const second = await current();
  await endpoint.rotateSecret(app, id, {}, { idempotencyKey: "once" });
  assert.equal(await current(), second);
  assert.deepEqual(await signers(first, second), [true, true]);
  await endpoint.rotateSecret(app, id, { gracePeriodSeconds: 1 });
  const third = await current();
  await until(async () => String(await signers(first, second, third)) === "true,false,true");

  await shop.steer("pause", id);
  const waiting = await shop.send(app);
  const key = `whsec_${randomBytes(24).toString("base64")}`;
  await endpoint.rotateSecret(app, id, { key, gracePeriodSeconds: 0 });
  await shop.steer("resume", id);
  const request = await shop.arrival("/", waiting);
  assert.deepEqual(
    [first, third, key].map((secret) => verifies(request, secret)),
    [false, false, true],
  );

  for (let i = 0; i < 7; i++) await endpoint.rotateSecret(app, id, {});
  await refused(endpoint.rotateSecret(app, id, {}), 409);
  assert.deepEqual(await signers(key, await current()), [true, true]);
  assert.equal(await refused(endpoint.rotateSecret(app, id, { key: "whsec_c2hvcnQ=" }), 422), "body.key");
});

test("an endpoint's headers are sent, and the sensitive ones are not shown", async (t) => {
  const shop = await Shop.start(t);
  const { endpoint } = shop.svix;
  const [app] = await shop.application();
  const url = shop.receiver.origin.replace("//", "//ann:p%40ss@");
  const id = await shop.endpoint(app, "", { url, headers: { "X-A": "1", "X-Api-Key": "k" } });
  const sent = async () => (await shop.arrival("/", await shop.send(app))).headers;
  await endpoint.patchHeaders(app, id, { headers: { "x-b": "2", "User-Agent": "mine" }, deleteHeaders: ["x-a"] });
  const shown = { headers: { "x-b": "2", "User-Agent": "mine" }, sensitive: ["X-Api-Key"] };
  assert.deepEqual(await endpoint.getHeaders(app, id), shown);
  let headers = await sent();
  assert.deepEqual(
    [headers["x-a"], headers["x-b"], headers["x-api-key"], headers["user-agent"]],
    [undefined, "2", "k", "mine"],
  );
  assert.equal(headers.authorization, `Basic ${btoa("ann:p@ss")}`);

  await endpoint.updateHeaders(app, id, { headers: { Authorization: "Bearer t" } });
  headers = await sent();
  assert.deepEqual(
    [headers.authorization, headers["x-b"], headers["content-type"]],
    ["Bearer t", undefined, "application/json"],
  );
  for (const name of ["Host", "Content-Length", "Transfer-Encoding", "Svix-Id", "webhook-id", "X-SAFE-Token", "a b"]) {
    assert.equal(await refused(endpoint.patchHeaders(app, id, { headers: { [name]: "1" } }), 422), "body.headers");
  }
  await refused(endpoint.patchHeaders(app, id, { headers: { a: "1\r\nb: 2" } }), 422);
});

test("a rate spaces attempts, and a change holds for the messages that wait", async (t) => {
  const shop = await Shop.start(t, { more: '[sender.admin]\ntoken = "admin"\ninputs = ["hooks"]' });
  const [app, id] = await shop.application("/");
  await shop.svix.application.patch(app, { throttleRate: 20 });
  const began = performance.now();
  await shop.sendMany(app, 6);
  await shop.settle();
  assert(performance.now() - began >= 200);

  // At one a second, these would outlast the wait. Another sender than theirs lifts the rate.
  await shop.svix.application.patch(app, { throttleRate: null });
  await shop.svix.endpoint.patch(app, id, { throttleRate: 1 });
  await shop.sendMany(app, 60);
  await shop.client("admin").endpoint.patch(app, id, { throttleRate: null });
  await shop.settle();
});

test("a recovery keeps to a rate that was set after its messages had failed", async (t) => {
  const shop = await Shop.start(t);
  const [app, id] = await shop.application("/500");
  await shop.sendMany(app, 12);
  await shop.settle();
  await shop.svix.endpoint.patch(app, id, { throttleRate: 20 });
  await shop.crash();
  shop.receiver.isMended = true;
  const began = performance.now();
  assert.equal(await shop.finish(shop.svix.endpoint.recover(app, id, EVER)), 12);
  assert(performance.now() - began >= 400);
});

test("a backlog follows a changed URL to another host, though the breaker is open", async (t) => {
  const shop = await Shop.start(t, { input: WITH_BREAKER });
  const other = await new Receiver().start();
  t.after(() => other.stop());
  const [app, moved, mended] = await shop.application("/500", "/503", "/ok");
  const ids = (await shop.sendMany(app, 40)).sort();
  for (const id of [moved, mended])
    await until(async () => JSON.stringify((await flowOf(shop, id)).breaker).includes("open"));
  await until(() => shop.at("/ok").length === ids.length);
  await shop.svix.endpoint.patch(app, moved, { url: `${other.origin}/new` });
  await shop.svix.endpoint.patch(app, mended, { url: `${shop.receiver.origin}/new` });
  await shop.settle();
  assert.deepEqual(other.accepted.map((request) => request.headers["webhook-id"]).sort(), ids);
  assert.deepEqual(shop.idsAt("/new").sort(), ids);
});

test("the backlog of a deleted endpoint or application is cancelled", async (t) => {
  const input = { ...WITH_BREAKER, ...EVENTS };
  const shop = await Shop.start(t, { input, more: EVENT_OUTPUT });
  const [app, id] = await shop.application("/500");
  const [gone] = await shop.application("/500");
  await shop.sendMany(app, 40);
  await shop.sendMany(gone, 40);
  await shop.send(app, { deliverAt: new Date(Date.now() + 3_600_000) });
  await shop.svix.endpoint.delete(app, id);
  await shop.svix.application.delete(gone);
  await shop.settle();
  await shop.gateway.awaitCount("error", 0);
  assert.deepEqual(shop.receiver.accepted, []);
});

test("a 410 disables the endpoint, on_event tells of it, and the customer can catch up", async (t) => {
  const shop = await Shop.start(t, { input: EVENTS, more: EVENT_OUTPUT });
  const { endpoint } = shop.svix;
  const [app, id] = await shop.application("/410", "/ok");
  const failed = await shop.send(app, { eventId: "e1" });
  await until(() => eventsAt(shop).length === 2);
  const [disabled, exhausted] = eventsAt(shop).sort((a, b) => a.type.localeCompare(b.type));
  assert.deepEqual([disabled.type, disabled.data.appId, disabled.data.endpointId], ["endpoint.disabled", app, id]);
  assert.deepEqual(
    [exhausted.type, exhausted.data.msgId, exhausted.data.msgEventId],
    ["message.attempt.exhausted", failed, "e1"],
  );
  await until(async () => (await endpoint.get(app, id)).disabled);
  assert.match((await shop.call("GET", `app/${app}/endpoint/${id}`)).text, /"disabledReason":"[^"]*410/);

  const missed = await shop.send(app);
  await shop.settle();
  assert.equal((await shop.svix.messageAttempt.listByEndpoint(app, id)).data.length, 1);
  assert.deepEqual(idsOf(await shop.svix.message.list(app)), [missed, failed]);
  await refused(endpoint.recover(app, id, EVER), 409);
  await refused(shop.svix.messageAttempt.resend(app, failed, id), 409);

  shop.receiver.isMended = true;
  await endpoint.patch(app, id, { disabled: false });
  await shop.finish(endpoint.recover(app, id, EVER));
  await shop.finish(endpoint.replayMissing(app, id, EVER));
  assert.deepEqual(shop.idsAt("/410"), [failed, missed]);
  assert.equal(eventsAt(shop).length, 2);
});

test("an endpoint that fails for disable_after is disabled, and its backlog fails", async (t) => {
  const input = { ...EVENTS, ...RETRY_FOR_EVER, disable_after: '"1s"' };
  const shop = await Shop.start(t, { input, more: EVENT_OUTPUT });
  const [app, bad, good] = await shop.application("/500", "/ok");
  const began = Date.now();
  await shop.sendMany(app, 2);
  await shop.settle();
  assert(Date.now() - began >= 1000);
  assert((await shop.svix.endpoint.get(app, bad)).disabled);
  assert(!(await shop.svix.endpoint.get(app, good)).disabled);
  assert.deepEqual(await shop.stats(app, bad), { fail: 2 });
  const types = eventsAt(shop).map((event) => event.type);
  assert.deepEqual(types.sort(), ["endpoint.disabled", "message.attempt.exhausted", "message.attempt.exhausted"]);
});
