import assert from "node:assert/strict";
import { test } from "node:test";
import { Shop, TOKEN, refused } from "./shop.mjs";

test("a wrong field or parameter gets 422 with its place", async (t) => {
  const shop = await Shop.start(t);
  const [app, id] = await shop.application("/");
  const [msg, endpoint] = [`POST app/${app}/msg`, `PATCH app/${app}/endpoint/${id}`];
  const good = '"eventType": "a", "payload": {}';
  for (const [call, body, place] of [
    ["POST app", '{"name": ', "body"],
    ["POST app", "[]", "body"],
    ["POST app", "[".repeat(200_000) + "]".repeat(200_000), "body"],
    ["POST app", "{}", "body,name"],
    ["POST app", '{"name": 1}', "body,name"],
    ["POST app", '{"name": "a", "uid": "a/b"}', "body,uid"],
    ["POST app", '{"name": "a", "uid": "app_1"}', "body,uid"],
    ["POST app", '{"name": "a", "metadata": {"a": 1}}', "body,metadata"],
    ["POST event-type", '{"name": "a b"}', "body,name"],
    ["POST event-type", '{"name": "a", "schemas": 1, "schemas": {}}', "body,schemas"],
    [`POST app/${app}/endpoint`, "{}", "body,url"],
    [endpoint, '{"url": "nonsense"}', "body,url"],
    [endpoint, '{"url": "ftp://127.0.0.1/"}', "body,url"],
    [endpoint, '{"url": "http://127.0.0.1/\\r\\nX: y"}', "body,url"],
    [endpoint, '{"url": null}', "body,url"],
    [endpoint, '{"channels": []}', "body,channels"],
    [endpoint, '{"filterTypes": ["unknown"]}', "body,filterTypes"],
    [endpoint, '{"throttleRate": 0}', "body,throttleRate"],
    [endpoint, '{"disabled": "yes"}', "body,disabled"],
    [msg, '{"eventType": "a", "payload": {', "body"],
    [msg, '{"payload": {}}', "body,eventType"],
    [msg, '{"eventType": "a"}', "body,payload"],
    [msg, '{"eventType": "a", "payload": {"a": tru}}', "body,payload"],
    [msg, `{${good}, "deliverAt": "9999-12-31T23:59:59Z"}`, "body,deliverAt"],
    [msg, `{${good}, "deliverAt": "soon"}`, "body,deliverAt"],
    [msg, `{${good}, "payloadRetentionHours": 1}`, "body,payloadRetentionHours"],
    ["POST app/new/msg", `{${good}, "application": {}}`, "body,application,name"],
    [`POST app/${app}/endpoint/${id}/recover`, "{}", "body,since"],
    ["GET app?limit=251", undefined, "query,limit"],
    ["GET app?order=up", undefined, "query,order"],
    [`GET app/${app}/msg?iterator=x`, undefined, "query,iterator"],
    [`GET app/${app}/msg?before=99999999999999999999`, undefined, "query,before"],
  ]) {
    const [method, path] = String(call).split(" ");
    const { status, json, text } = await shop.call(method, path, body);
    assert.equal(status, 422, `${call} ${text}`);
    assert.equal(String(/** @type {{ loc: string[] }[]} */ (json.detail)[0].loc), place);
  }
  const latin1 = Uint8Array.from(Buffer.from('{"eventType": "a", "payload": {"a": "é"}}', "latin1"));
  assert.equal((await shop.call("POST", `app/${app}/msg`, latin1)).status, 422);
  assert.deepEqual((await shop.svix.message.list(app)).data, []);
});

test("every other refusal has the API's shape too", async (t) => {
  const shop = await Shop.start(t, { more: '[sender.other]\ntoken = "other"\ninputs = []' });
  const [app, endpoint] = await shop.application("/");
  for (const token of ["", "wrong", `${TOKEN}x`, "appsk_.", `appsk_${app}.1.2.3.4.shop.5`]) {
    assert.equal(await refused(shop.client(token).endpoint.list(app), 401), "authentication_failed");
  }
  assert.equal(await refused(shop.client("other").application.list(), 403), "insufficient_access");
  for (const name of ["nobody", "app_nobody", "\0\n/", "x".repeat(1000), `app_${"x".repeat(1000)}`]) {
    assert.equal(await refused(shop.send(name), 404), "not_found");
    await refused(shop.svix.message.get(app, name), 404);
    await refused(shop.svix.eventType.get(name), 404);
    await refused(shop.svix.backgroundTask.get(name), 404);
  }
  await refused(shop.svix.message.get(app, `msg_${"f".repeat(31)}`), 404);
  assert.equal(await refused(shop.svix.endpoint.transformationGet(app, endpoint), 501), "not_implemented");
  await refused(shop.svix.message.expungeAllContents(app), 501);
  assert.equal(await refused(shop.send(app, { payload: { a: "x".repeat(2e6) } }), 413), "payload_too_large");

  await shop.reload({ sender: 'rate = "1/h"' });
  await shop.send(app);
  assert.equal(await refused(shop.send(app), 429), "too_many_requests");
});

test("a stopped input refuses only messages, and a stopped output holds them", async (t) => {
  const shop = await Shop.start(t);
  const [app, endpoint] = await shop.application("/");
  await shop.gateway.api("components/hooks-endpoints/stop", "POST");
  const id = await shop.send(app);
  await shop.gateway.api("components/hooks/stop", "POST");
  await refused(shop.send(app), 503);
  await refused(shop.svix.endpoint.sendExample(app, endpoint, { eventType: "a" }), 503);
  assert.deepEqual(await shop.stats(app, endpoint), { pending: 1 });
  await shop.gateway.api("components/hooks-endpoints/start", "POST");
  await shop.arrival("/", id);
});

test("max_stored refuses messages until the failed ones are recovered", async (t) => {
  const shop = await Shop.start(t, { sender: 'max_stored = "64KiB"', shards: 1 });
  const [app, endpoint] = await shop.application("/500");
  const payload = { a: "x".repeat(25_000) };
  await refused(shop.send(app, { payload: [payload, payload, payload] }), 413);
  const ids = [await shop.send(app, { payload }), await shop.send(app, { payload })];
  await shop.settle();
  await refused(shop.send(app, { payload }), 429);
  await shop.svix.message.expungeContent(app, ids[0]);
  await shop.send(app, { payload });
  await shop.settle();
  shop.receiver.isMended = true;
  assert.equal(await shop.finish(shop.svix.endpoint.recover(app, endpoint, { since: new Date(0) })), 2);
  await shop.send(app, { payload });
});

test("mistakes in the input's settings are named", async (t) => {
  const shop = await Shop.start(t);
  const http = '[input.in]\ntype = "http"\nto = "hooks-endpoints"';
  await assert.rejects(shop.reload({ more: http }), /input.in.to.*belongs to an input/);
  await assert.rejects(shop.reload({ input: { on_event: '"hooks-endpoints"' } }), /belongs to an input/);
  await assert.rejects(shop.reload({ more: '[input.open]\ntype = "webhooks"' }), /always needs a token/);
  await assert.rejects(shop.reload({ more: '[output.hooks-endpoints]\ntype = "sink"' }), /hooks-endpoints/);
  for (const key of ["to", "on_failure", "flow", "public_url", "disable_after"]) {
    await assert.rejects(shop.reload({ input: { [key]: '"x"' } }), new RegExp(`input.hooks.${key}`));
  }
});
