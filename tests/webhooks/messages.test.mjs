import assert from "node:assert/strict";
import { test } from "node:test";
import { MessageStatus, StatusCodeClass, messageInRaw } from "svix";
import { Shop, everyPage, idsOf, refused, until } from "./shop.mjs";

test("a payload is sent and shown as it was written", async (t) => {
  const shop = await Shop.start(t);
  const [app] = await shop.application("/");
  const payload = '{ "z": 12345678901234567890123, "a": [1.50, "\\u00e9é}\\""],\n"z": null }';
  const answer = await shop.call("POST", `app/${app}/msg`, `{"payload": ${payload}, "eventType": "a"}`);
  assert.equal(answer.status, 202);
  const id = String(answer.json.id);
  assert.equal(String((await shop.arrival("/", id)).body), payload);
  assert(answer.text.includes(payload));
  assert((await shop.call("GET", `app/${app}/msg/${id}`)).text.includes(payload));
  assert.deepEqual((await shop.svix.message.get(app, id, { withContent: false })).payload, {});

  const raw = await shop.send(app, messageInRaw("a", "<a>é</a>", "text/xml"));
  const request = await shop.arrival("/", raw);
  assert.deepEqual([String(request.body), request.headers["content-type"]], ["<a>é</a>", "text/xml"]);
  assert.deepEqual((await shop.svix.message.get(app, raw)).payload, { raw: "<a>é</a>" });
});

test("a body with any one character changed is taken only if it is JSON, and keeps its payload", async (t) => {
  const shop = await Shop.start(t);
  const [app] = await shop.application();
  const body = '{"x":{"payload":1},"payload":{"a":["}\\""]},"eventType":"a"}';
  /** @param {string} text */
  const check = async (text) => {
    const answer = await shop.call("POST", `app/${app}/msg`, text);
    /** @type {unknown} */
    const parsed = await new Response(text).json().catch(() => ({}));
    const { payload, eventType } = /** @type {Record<string, unknown>} */ (parsed);
    const isGood = typeof payload === "object" && /^[\w.]+$/.test(typeof eventType === "string" ? eventType : "");
    assert.equal(answer.status, isGood ? 202 : 422, text);
    if (isGood) assert.deepEqual(answer.json.payload, payload);
  };
  for (let at = 0; at < body.length; at++) {
    const changes = ["", ",", '"', "}", "\\", "\0", `.5${body[at]}`];
    await Promise.all(changes.map((text) => check(body.slice(0, at) + text + body.slice(at + 1))));
  }
});

test("an idempotency key or an eventId stores a message once", async (t) => {
  const shop = await Shop.start(t, { shards: 3 });
  const { message } = shop.svix;
  const [app] = await shop.application("/");
  const [other] = await shop.application();
  const once = { idempotencyKey: "once" };
  const sent = await Promise.all(
    [1, 2, 3, 4, 5, 6].map((n) => message.create(app, { eventType: `t${n}`, payload: {} }, once)),
  );
  for (const each of sent) assert.deepEqual(each, sent[0]);
  assert.notEqual((await message.create(other, { eventType: "a", payload: {} }, once)).id, sent[0].id);

  const event = { eventType: "a", eventId: "order/1 é", payload: {} };
  const first = await message.create(app, event, { idempotencyKey: "key" });
  assert.deepEqual(await message.create(app, event, { idempotencyKey: "key" }), first);
  assert.equal(await refused(message.create(app, event), 409), "conflict");
  assert.equal((await shop.call("POST", `app/${app}/msg`, JSON.stringify(event))).status, 409);
  await message.create(other, event);
  assert.deepEqual(await message.get(app, event.eventId), first);
  await refused(message.get(other, first.id), 404);
  await shop.settle();
  assert.deepEqual(shop.idsAt("/").sort(), [sent[0].id, first.id].sort());
});

test("messages are listed newest first over all shards, in pages and by filters", async (t) => {
  const shop = await Shop.start(t, { shards: 3 });
  const [app] = await shop.application();
  /** @type {string[]} */
  const ids = [];
  for (let i = 0; i < 7; i++) {
    ids.unshift(await shop.send(app, { eventType: `t${i % 3}`, channels: [`c${i % 2}`], tags: [`g${i}`] }));
    const stored = Date.now();
    await until(() => Date.now() > stored);
  }
  /** @param {import("svix").MessageListOptions} options */
  const listed = async (options) => idsOf(await everyPage((at) => shop.svix.message.list(app, { ...at, ...options })));
  assert.deepEqual(await listed({}), ids);
  assert.deepEqual(await listed({ eventTypes: ["t0", "t9"] }), [ids[0], ids[3], ids[6]]);
  assert.deepEqual(await listed({ channel: "c1" }), [ids[1], ids[3], ids[5]]);
  assert.deepEqual(await listed({ tag: "g6" }), [ids[0]]);
  const { timestamp } = await shop.svix.message.get(app, ids[2]);
  assert.deepEqual(await listed({ before: timestamp }), ids.slice(3));
  assert.deepEqual(await listed({ after: timestamp }), ids.slice(0, 3));
});

test("attempts are listed by message and by endpoint, and counted", async (t) => {
  const shop = await Shop.start(t, { input: { retry: '{ max = 2, interval = "10ms" }' } });
  const attempts = shop.svix.messageAttempt;
  const [app, good, bad, moved] = await shop.application("/ok", "/400", "/302");
  const ids = [await shop.send(app, { eventId: "e" }), await shop.send(app, { eventType: "other" })];
  await shop.settle();

  /** @type {import("svix").MessageAttemptOut[]} */
  const all = await everyPage((at) => attempts.listByMsg(app, "e", at));
  assert.deepEqual(all.map((each) => each.responseStatusCode).sort(), [200, 302, 302, 302, 400, 400, 400]);
  const [last] = (await attempts.listByMsg(app, ids[0], { endpointId: bad })).data;
  assert.deepEqual(
    [last.msgId, last.endpointId, last.url, last.response, last.status, last.triggerType],
    [ids[0], bad, `${shop.receiver.origin}/400`, '{"order":1}', MessageStatus.Fail, 0],
  );
  assert.deepEqual(await attempts.get(app, ids[0], last.id), last);
  await refused(attempts.get(app, ids[1], last.id), 404);
  assert.equal((await attempts.listByMsg(app, ids[0], { status: MessageStatus.Success })).data[0].endpointId, good);
  assert.equal((await attempts.listByMsg(app, ids[0], { statusCodeClass: StatusCodeClass.Code3xx })).data.length, 3);

  const ofBad = await everyPage((at) => attempts.listByEndpoint(app, bad, at));
  assert.equal(new Set(idsOf(ofBad)).size, 6);
  assert.deepEqual(idsOf(ofBad), idsOf(ofBad).sort().reverse());
  const { data } = await attempts.listByEndpoint(app, good, { eventTypes: ["other"], withMsg: true });
  assert.deepEqual(
    data.map((each) => each.msg?.id),
    [ids[1]],
  );
  assert.deepEqual((await attempts.listByEndpoint(app, good, { status: MessageStatus.Fail })).data, []);

  /** @type {import("svix").MessageEndpointOut[]} */
  const destinations = await everyPage((at) => attempts.listAttemptedDestinations(app, ids[0], at));
  assert.deepEqual(
    destinations.map((each) => [each.id, each.statusText]),
    [
      [good, "success"],
      [bad, "fail"],
      [moved, "fail"],
    ],
  );
  assert.deepEqual(idsOf(await attempts.listAttemptedMessages(app, bad, { status: MessageStatus.Fail })), [
    ids[1],
    ids[0],
  ]);
  assert.deepEqual(idsOf(await attempts.listAttemptedMessages(app, good, { status: MessageStatus.Fail })), []);

  assert.deepEqual([await shop.stats(app, good), await shop.stats(app, bad)], [{ success: 2 }, { fail: 2 }]);
  assert.equal((await shop.svix.endpoint.getStats(app, good, { until: new Date(1000) })).success, 0);
  assert.deepEqual((await shop.call("GET", `app/${app}/endpoint/${bad}/attempt-stats`)).json, {
    success: 0,
    fail: 6,
    canceled: 0,
  });
});

test("a timeout is an attempt without a status, and the next one has its time", async (t) => {
  const shop = await Shop.start(t, { input: { timeout: '"50ms"', retry: '{ interval = "1h" }' } });
  const [app, endpoint] = await shop.application("/hang");
  const id = await shop.send(app);
  await until(async () => (await shop.stats(app, endpoint)).sending === 1);
  const [attempt] = (await shop.svix.messageAttempt.listByMsg(app, id)).data;
  assert.deepEqual([attempt.responseStatusCode, attempt.responseDurationMs >= 40], [0, true]);
  const [{ nextAttempt }] = (await shop.svix.messageAttempt.listAttemptedDestinations(app, id)).data;
  assert(Number(nextAttempt) > Date.now() + 50 * 60_000);
});

test("deliverAt holds a message back", async (t) => {
  const shop = await Shop.start(t);
  const [app, endpoint] = await shop.application("/");
  const [soon, late] = [300, 3_600_000].map((wait) => new Date(Date.now() + wait));
  const held = await shop.send(app, { deliverAt: late });
  await shop.arrival("/", await shop.send(app, { deliverAt: soon }));
  assert(new Date() >= soon);
  await until(async () => (await shop.stats(app, endpoint)).success === 1);
  assert.deepEqual(await shop.stats(app, endpoint), { success: 1, pending: 1 });
  assert.deepEqual((await shop.svix.message.get(app, held)).deliverAt, late);
});

test("a test event goes to one endpoint, with its type's example", async (t) => {
  const shop = await Shop.start(t);
  const [app, id] = await shop.application("/one", "/other");
  await shop.svix.eventType.create({ name: "a", description: "", schemas: { 1: { examples: [{ n: 0 }, { n: 1 }] } } });
  await shop.svix.endpoint.sendExample(app, id, { eventType: "a", exampleIndex: 1 });
  await shop.settle();
  await shop.svix.endpoint.sendExample(app, id, { eventType: "b" });
  await shop.settle();
  const sent = shop.receiver.accepted.map((request) => `${request.path} ${String(request.body)}`);
  assert.deepEqual(sent, ['/one {"n":1}', '/one {"test":true,"type":"b"}']);
  await refused(shop.svix.endpoint.sendExample(app, id, { eventType: "a", exampleIndex: 2 }), 422);
});
