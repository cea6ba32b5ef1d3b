import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";
import { EVER, Shop, idsOf, operatorsId, refused, until } from "./shop.mjs";

for (const others of [[], ["/other"]]) {
  const among = others.length === 0 ? "a message with one endpoint" : "a message with several endpoints";

  test(`resend reaches only its endpoint, in any state of ${among}`, async (t) => {
    const shop = await Shop.start(t);
    const attempts = shop.svix.messageAttempt;
    const [app, endpoint] = await shop.application("/500", ...others);
    const id = await shop.send(app);
    /** @param {string} to */
    const resend = async (message = id, to = endpoint) => {
      await attempts.resend(app, message, to);
      await shop.settle();
    };
    await shop.settle();
    shop.receiver.isMended = true;
    for (let i = 0; i < 3; i++) await resend();
    assert.deepEqual(shop.idsAt("/500"), [id, id, id]);
    const triggers = (await attempts.listByEndpoint(app, endpoint)).data.map((each) => each.triggerType);
    assert.deepEqual(triggers, [1, 1, 1, 0, 0]);

    const late = await shop.endpoint(app, "/late");
    await resend(id, late);
    await resend(id, late);
    assert.deepEqual(
      shop.at("/late").map((request) => String(request.body)),
      ['{"order":1}', '{"order":1}'],
    );
    assert.equal((await attempts.listByEndpoint(app, late)).data.length, 2);
    assert.equal(shop.at("/other").length, others.length);
    assert.deepEqual(idsOf(await shop.svix.message.list(app)), [id]);
    assert.deepEqual(await shop.stats(app, endpoint), { success: 1 });

    const held = await shop.send(app, { deliverAt: new Date(Date.now() + 3_600_000) });
    await attempts.resend(app, held, endpoint);
    await shop.reload({ input: { retry: '{ interval = "1h" }' } });
    shop.receiver.isMended = false;
    const waiting = await shop.send(app);
    await until(async () => (await shop.stats(app, endpoint)).sending === 1);
    shop.receiver.isMended = true;
    await attempts.resend(app, waiting, endpoint);
    await until(async () => (await shop.stats(app, endpoint)).success === 2);
    assert.deepEqual(await shop.stats(app, endpoint), { success: 2, pending: 1 });
  });

  test(`expunging ends the deliveries of ${among}, and keeps its history`, async (t) => {
    const shop = await Shop.start(t);
    const { message, messageAttempt, endpoint: endpoints } = shop.svix;
    const [app, endpoint] = await shop.application("/500", ...others);
    const failed = await shop.send(app, { eventId: "e" });
    await shop.settle();
    const held = await shop.send(app, { deliverAt: new Date(Date.now() + 3_600_000) });
    const before = await messageAttempt.listByEndpoint(app, endpoint);
    for (const id of ["e", held, held]) await message.expungeContent(app, id);
    await shop.settle();

    const { data } = await message.list(app);
    assert.deepEqual(idsOf(data), [held, failed]);
    for (const each of [...data, await message.get(app, "e")]) assert.deepEqual(each.payload, { expired: true });
    assert.deepEqual((await messageAttempt.listByEndpoint(app, endpoint)).data, before.data);
    assert.deepEqual(await shop.stats(app, endpoint), { canceled: 2 });
    shop.receiver.isMended = true;
    await refused(messageAttempt.resend(app, failed, endpoint), 409);
    assert.equal(await shop.finish(endpoints.recover(app, endpoint, EVER)), 0);
    assert.equal(await shop.finish(endpoints.replayMissing(app, await shop.endpoint(app, "/late"), EVER)), 0);
    assert.equal((await shop.gateway.api("status")).error, 0);
    await shop.gateway.api(`messages/${operatorsId(held)}/resend`, "POST").catch(String);
    await shop.settle();
    assert.deepEqual(shop.at("/500"), []);
    await shop.gateway.stop();
    await shop.command("verify");
  });

  test(`operators act on ${among}`, async (t) => {
    const shop = await Shop.start(t, { more: '[output.desk]\ntype = "http"\nurl = "RECEIVER/desk"' });
    const [app, endpoint] = await shop.application("/500", ...others);
    const [reprocessed, edited, cancelled, redirected, deleted] = await shop.sendMany(app, 5);
    await shop.settle();
    shop.receiver.isMended = true;
    /** @type {(id: string, action: string, body?: object) => Promise<void>} */
    const act = async (id, action, body) => {
      await shop.gateway.api(`messages/${operatorsId(id)}/${action}`, "POST", body);
      await shop.settle();
    };
    await act(reprocessed, "reprocess");
    await act(edited, "edit", { body: '{"order":2}', then: "reprocess" });
    await act(cancelled, "cancel");
    await act(redirected, "redirect", { to: "desk" });
    await assert.rejects(act(reprocessed, "reinject"), /resend or reprocess/);
    await shop.gateway.api(`messages/${operatorsId(deleted)}`, "DELETE");
    assert.deepEqual(shop.idsAt("/500"), [reprocessed, edited]);
    assert.equal(String(shop.at("/500")[1].body), '{"order":2}');
    assert.deepEqual(await shop.stats(app, endpoint), { success: 2, canceled: 2 });
    assert.equal((await shop.svix.messageAttempt.listByEndpoint(app, endpoint)).data.length, 10);
    await refused(shop.svix.message.get(app, deleted), 404);

    await act(reprocessed, "resend");
    for (const id of [cancelled, redirected]) {
      await shop.svix.messageAttempt.resend(app, id, endpoint);
      await shop.settle();
    }
    assert.deepEqual(shop.idsAt("/500").slice(2), [reprocessed, cancelled, redirected]);
    assert.equal(shop.at("/desk").length, 1);
    await shop.svix.message.expungeContent(app, edited);
    assert.doesNotMatch(await shop.gateway.body(operatorsId(edited)), /order/);
  });
}

test("a delivery to one endpoint does not repeat the attempt in flight at another", async (t) => {
  const shop = await Shop.start(t, { input: { timeout: '"1h"', retry: "{ max = 0 }" } });
  /** @type {import("node:http").ServerResponse[]} */
  const waiting = [];
  const slow = createServer((_, response) => (waiting.push(response) > 1 ? response.end() : undefined));
  t.after(() => slow.close().closeAllConnections());
  await once(slow.listen(0, "127.0.0.1"), "listening");
  const [app] = await shop.application();
  const url = `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (slow.address()).port}`;
  const first = await shop.endpoint(app, "", { url });
  const id = await shop.send(app);
  await until(() => waiting.length === 1);
  await shop.svix.messageAttempt.resend(app, id, await shop.endpoint(app, "/late"));
  await shop.arrival("/late", id);
  waiting[0].end();
  await shop.settle();
  assert.deepEqual([waiting.length, await shop.stats(app, first)], [1, { success: 1 }]);
  await shop.gateway.stop();
  await shop.command("verify");
});

test("recover retries what has failed at its endpoint in its period", async (t) => {
  const shop = await Shop.start(t);
  const { endpoint } = shop.svix;
  const [app, id, other] = await shop.application("/500", "/503");
  const early = await shop.send(app);
  await shop.settle();
  const late = await shop.send(app);
  await shop.settle();
  assert.equal(await shop.finish(endpoint.recover(app, id, EVER)), 2);
  shop.receiver.isMended = true;
  const { timestamp: since } = await shop.svix.message.get(app, late);
  const task = endpoint.recover(app, id, { since }, { idempotencyKey: "once" });
  assert.equal(await shop.finish(task), 1);
  assert.equal((await endpoint.recover(app, id, { since }, { idempotencyKey: "once" })).id, (await task).id);
  assert.equal(await shop.finish(endpoint.recover(app, id, { ...EVER, until: new Date(1) })), 0);
  assert.equal(await shop.finish(endpoint.recover(app, id, EVER)), 1);
  assert.deepEqual(shop.idsAt("/500"), [late, early]);
  assert.deepEqual(await shop.stats(app, other), { fail: 2 });
  assert.equal(await refused(endpoint.recover(app, id, { since, until: new Date(1) }), 422), "body.until");
});

test("deleting an endpoint takes only its own failures out of the Error Queue", async (t) => {
  const shop = await Shop.start(t);
  const [app, gone, kept] = await shop.application("/500", "/503");
  await shop.send(app);
  await shop.settle();
  await shop.svix.endpoint.delete(app, gone);
  await until(
    async () => (await shop.command("messages", "list", "--flow", gone, "--state", "cancelled", "--ids")) !== "",
  );
  assert.deepEqual(await shop.stats(app, kept), { fail: 1 });
  await shop.svix.application.delete(app);
  await shop.gateway.awaitCount("error", 0);
});

test("replay-missing sends what the endpoint wants and never had, once", async (t) => {
  const shop = await Shop.start(t);
  const { endpoint } = shop.svix;
  const [app] = await shop.application();
  const channels = ["c"];
  const wanted = [await shop.send(app, { channels })];
  const first = await shop.endpoint(app, "/first");
  wanted.push(await shop.send(app, { channels }));
  await shop.send(app);
  await endpoint.sendExample(app, first, { eventType: "a" });
  await shop.settle();
  const late = await shop.endpoint(app, "/late", { channels });
  wanted.push(await shop.send(app, { channels }));
  assert.equal(await shop.finish(endpoint.replayMissing(app, late, EVER)), 2);
  assert.equal(await shop.finish(endpoint.replayMissing(app, late, EVER)), 0);
  assert.deepEqual(shop.idsAt("/late").sort(), wanted.sort());
  assert.equal(shop.at("/first").length, 4);

  await shop.send(app, { deliverAt: new Date(Date.now() + 3_600_000) });
  const all = await shop.endpoint(app, "/all");
  await endpoint.replayMissing(app, all, EVER);
  await until(async () => (await shop.stats(app, all)).success === 4);
  assert.deepEqual(await shop.stats(app, all), { success: 4, pending: 1 });
});
