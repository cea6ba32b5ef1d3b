import assert from "node:assert/strict";
import { test } from "node:test";
import { EVER, Shop, idsOf, refused, until, verifies } from "./shop.mjs";

/**
 * Runs `step` in six loops, each until it throws.
 * @param {() => Promise<unknown>} step
 */
function load(step) {
  const loop = async () => {
    for (;;) await step();
  };
  return Promise.allSettled(Array.from({ length: 6 }, loop));
}

test("kills under load and changes of shards lose no message, endpoint or eventId", async (t) => {
  const shop = await Shop.start(t, { shards: 2 });
  const [app] = await shop.application("/a", "/b");
  /** @type {string[]} */
  const messages = [];
  /** @type {string[]} */
  const applications = [];
  await shop.send(app, { eventId: "first" });
  for (const shards of [4, 1, 3]) {
    const target = messages.length + 40;
    const stopped = load(async () => {
      messages.push(await shop.send(app));
      if (messages.length % 5 === 0) applications.push((await shop.application("/c"))[0]);
    });
    await until(() => messages.length >= target);
    await shop.gateway.kill();
    await stopped;
    await shop.crash(shards);
    await refused(shop.send(app, { eventId: "first" }), 409);
  }
  await shop.settle();
  for (const path of ["/a", "/b"])
    assert.deepEqual(
      messages.filter((id) => !shop.idsAt(path).includes(id)),
      [],
    );
  for (const id of applications) assert.equal((await shop.svix.endpoint.list(id)).data.length, 1);
  const listed = [];
  for (
    let page = await shop.svix.message.list(app);
    ;
    page = await shop.svix.message.list(app, { iterator: page.iterator })
  ) {
    listed.push(...idsOf(page));
    if (page.done) break;
  }
  assert.deepEqual(listed.sort(), [...new Set(shop.idsAt("/a"))].sort());
  await shop.gateway.stop();
  await shop.command("verify");
});

test("a recovery and a replay go on after a kill, and queue nothing twice", async (t) => {
  const shop = await Shop.start(t, { input: { retry: "{ max = 0 }" } });
  const [app, failed] = await shop.application("/500");
  // A task stores its progress after each 256 messages.
  const ids = (await shop.sendMany(app, 300)).sort();
  await shop.settle();
  shop.receiver.isMended = true;
  const late = await shop.endpoint(app, "/late");
  // No attempt is in flight at a kill, so a message that arrives twice was queued twice.
  for (const endpoint of [failed, late]) await shop.steer("pause", endpoint);
  const tasks = await Promise.all([
    shop.svix.endpoint.recover(app, failed, EVER),
    shop.svix.endpoint.replayMissing(app, late, EVER),
  ]);
  await shop.crash(3);
  await until(async () => (await shop.gateway.api("status")).queued !== 0);
  await shop.crash(1);
  for (const endpoint of [failed, late]) await shop.steer("resume", endpoint);
  for (const task of tasks) await shop.finish(Promise.resolve(task));
  for (const path of ["/500", "/late"]) assert.deepEqual(shop.idsAt(path).sort(), ids);
});

test("reloads and a stop under load lose and repeat nothing", async (t) => {
  const shop = await Shop.start(t);
  const [app, endpoint] = await shop.application("/");
  /** @type {string[]} */
  const messages = [];
  // Each change makes the next message and the next attempt wait for the application to be read.
  const stopped = load(async () => {
    messages.push(await shop.send(app));
    await shop.svix.endpoint.patch(app, endpoint, { description: `${messages.length}` });
  });
  for (let round = 1; round <= 4; round++) {
    await shop.reload({ input: { timeout: `"${round}m"` } });
    await until(() => messages.length >= 10 * round);
  }
  await shop.gateway.stop();
  await stopped;
  await shop.gateway.start();
  await shop.settle();
  assert.deepEqual(
    shop
      .idsAt("/")
      .filter((id) => messages.includes(id))
      .sort(),
    messages.sort(),
  );
});

test("an input that a reload removes and brings back still has its applications and messages", async (t) => {
  const shop = await Shop.start(t);
  const [app, endpoint] = await shop.application("/");
  const { key } = await shop.svix.endpoint.getSecret(app, endpoint);
  await shop.steer("pause", endpoint);
  const id = await shop.send(app);
  await shop.gateway.reload('[sender.shop]\ntoken = "t"');
  await shop.steer("resume", endpoint);
  await shop.settle();
  await shop.crash();
  await shop.reload({});
  assert.equal(await shop.finish(shop.svix.endpoint.recover(app, endpoint, EVER)), 1);
  assert(verifies(await shop.arrival("/", id), key));
});
