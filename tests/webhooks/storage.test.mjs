import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync, readdirSync } from "node:fs";
import { rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { EVER, Shop, idsOf, refused, until, verifies } from "./shop.mjs";

/**
 * Returns the texts that some file of the data folder has.
 * @param {Shop} shop
 * @param {string[]} texts
 * @returns {string[]}
 */
function onDisk(shop, ...texts) {
  const entries = readdirSync(join(shop.gateway.folder, "data"), { recursive: true, withFileTypes: true });
  try {
    const files = entries
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name)));
    return texts.filter((text) => files.some((bytes) => bytes.includes(text)));
  } catch (error) {
    // Compaction has moved a file's records since the folder was listed.
    if (/** @type {NodeJS.ErrnoException} */ (error).code === "ENOENT") return onDisk(shop, ...texts);
    throw error;
  }
}

/**
 * Stores some of everything, and returns a check that it is all still there and that what was deleted is not.
 * @param {Shop} shop
 */
async function fill(shop) {
  const { svix } = shop;
  await svix.eventType.create({ name: "order.paid", description: "kept" });
  await svix.eventType.create({ name: "gone", description: "" });
  await svix.eventType.delete("gone", { expunge: true });
  await svix.application.create({ name: "Gone", uid: "gone" });
  await svix.application.delete("gone");
  const [app, good, bad, gone] = await shop.application("/ok", "/500", "/gone");
  await svix.endpoint.delete(app, gone);
  await svix.application.patch(app, { uid: "old-uid" });
  await svix.application.patch(app, { uid: "private-uid", name: "Private name" });
  const ids = [await shop.send(app, { eventId: "private-event" }), ...(await shop.sendMany(app, 4))];
  await shop.settle();
  await svix.messageAttempt.resend(app, ids[1], good);
  await svix.messageAttempt.resend(app, ids[3], await shop.endpoint(app, "/late"));
  await shop.settle();
  await svix.message.expungeContent(app, ids[2]);
  const { token } = await svix.authentication.appPortalAccess(app, {});
  const { key } = await svix.endpoint.getSecret(app, good);
  const read = async () => [
    await shop.svix.application.list(),
    await shop.svix.eventType.list(),
    await shop.client(token).endpoint.list("private-uid"),
    await shop.svix.message.get(app, "private-event"),
    (await shop.svix.message.list(app)).data,
    (await shop.svix.messageAttempt.listByEndpoint(app, good)).data,
    (await shop.svix.messageAttempt.listByEndpoint(app, bad)).data,
    Object.entries(await shop.gateway.api("status")).filter(([name]) => /^(pending|error|finished)$/.test(name)),
  ];
  const before = await read();
  const check = async () => {
    assert.deepEqual(await read(), before);
    for (const uid of ["gone", "old-uid"]) await refused(shop.svix.application.get(uid), 404);
  };
  const checkRecovery = async () => {
    shop.receiver.isMended = true;
    assert.equal(await shop.finish(shop.svix.endpoint.recover(app, bad, EVER)), 4);
    assert(verifies(await shop.arrival("/ok", await shop.send("private-uid")), key));
    await shop.gateway.stop();
    await shop.command("verify");
  };
  return { key, check, checkRecovery };
}

test("a backup, compact and a rebuilt index keep applications, deletions and lists", async (t) => {
  const shop = await Shop.start(t);
  const { check, checkRecovery } = await fill(shop);
  const data = join(shop.gateway.folder, "data");
  const damageIndexes = async () => {
    for (const store of ["store-0", "store-1"]) await writeFile(join(data, store, "index.mdb"), Buffer.alloc(16384, 1));
  };
  const restore = async () => {
    await rm(data, { recursive: true });
    await rename(join(shop.gateway.folder, "saved"), data);
  };
  await shop.command("backup", "saved");
  for (const change of [damageIndexes, () => shop.command("compact"), damageIndexes, restore, damageIndexes]) {
    await shop.gateway.stop();
    await shop.command("verify");
    await change();
    await shop.gateway.start();
    await check();
  }
  await checkRecovery();
});

test("with storage.key nothing of a customer is in clear, also after the key is changed", async (t) => {
  const [first, second] = [1, 2].map(() => `"${randomBytes(32).toString("base64")}"`);
  const shop = await Shop.start(t, { more: `[storage]\nkey = ${first}` });
  const { key, check, checkRecovery } = await fill(shop);
  const secrets = [
    key.slice(6),
    "private-uid",
    "Private name",
    "private-event",
    '"order":1',
    `${shop.receiver.origin}/ok`,
  ];
  assert.deepEqual(onDisk(shop, ...secrets), []);
  shop.configure({ more: `[storage]\nkey = [${second}, ${first}]` });
  await shop.crash();
  await until(() => shop.gateway.log.split("now sealed with the first key").length === 3);
  shop.configure({ more: `[storage]\nkey = ${second}` });
  await shop.crash();
  await check();
  await checkRecovery();
});

test("an expunged payload, an old secret and a deleted application leave the disk", async (t) => {
  const shop = await Shop.start(t, { more: '[storage]\nerase_within = "5s"' });
  const [app, endpoint] = await shop.application("/a", "/b");
  const [alone] = await shop.application("/c");
  await shop.svix.application.create({ name: "to-go-name", uid: "gone" });
  const { key } = await shop.svix.endpoint.getSecret(app, endpoint);
  await shop.send(app, { payload: { a: "to-stay" } });
  const messages = [
    [app, await shop.send(app, { payload: { a: "to-go-1" } })],
    [alone, await shop.send(alone, { payload: { a: "to-go-2" } })],
  ];
  await shop.settle();
  await shop.svix.messageAttempt.resend(app, messages[0][1], endpoint);
  messages.push([
    app,
    await shop.send(app, { payload: { a: "to-go-3" }, deliverAt: new Date(Date.now() + 3_600_000) }),
  ]);
  const texts = ["to-stay", "to-go-1", "to-go-2", "to-go-3", "to-go-name", key];
  assert.deepEqual(onDisk(shop, ...texts), texts);
  for (const [owner, id] of messages) await shop.svix.message.expungeContent(owner, id);
  await shop.svix.endpoint.rotateSecret(app, endpoint, { gracePeriodSeconds: 0 });
  await shop.svix.application.delete("gone");
  await until(() => String(onDisk(shop, ...texts)) === "to-stay");
});

test("history's end takes messages out of the lists, and leaves applications and failures", async (t) => {
  const shop = await Shop.start(t, { more: '[storage]\nhistory = "100ms"' });
  const [app, good] = await shop.application("/ok");
  await shop.send(app, { eventId: "e" });
  await shop.endpoint(app, "/500");
  const failed = await shop.send(app);
  await shop.settle();
  await shop.gateway.awaitCount("finished", 0);
  assert.deepEqual(idsOf(await shop.svix.message.list(app)), [failed]);
  assert.equal((await shop.svix.messageAttempt.listByEndpoint(app, good)).data.length, 1);
  await refused(shop.svix.message.get(app, "e"), 404);
  await refused(shop.send(app, { eventId: "e" }), 409);

  await shop.reload({ more: '[storage]\nhistory = "0s"\nerror_retention = "1s"' });
  await until(async () => (await shop.svix.message.list(app)).data.length === 0);
  await shop.crash();
  await shop.arrival("/ok", await shop.send(app));
  await shop.gateway.stop();
  await shop.command("verify");
});

test("a damaged application hides no other, holds its messages back, and can be deleted", async (t) => {
  const shop = await Shop.start(t);
  const [good] = await shop.application("/good");
  const [bad, endpoint] = await shop.application("/bad");
  await shop.svix.application.patch(bad, { uid: "bad", name: "to-be-damaged" });
  await shop.steer("pause", endpoint);
  await shop.send(bad);
  await shop.gateway.stop();
  await shop.command("compact");
  const store = join(shop.gateway.folder, "data", "store-0");
  for (const path of readdirSync(store).map((name) => join(store, name))) {
    await writeFile(path, readFileSync(path, "latin1").replace("to-be-damaged", "to-be-Damaged"), "latin1");
  }
  await assert.rejects(shop.command("verify"), { stdout: new RegExp(bad) });
  await shop.gateway.start();
  assert.deepEqual(idsOf(await shop.svix.application.list()), [good]);
  await refused(shop.send("bad"), 500);
  await shop.steer("resume", endpoint);
  await shop.gateway.awaitCount("error", 1);
  await shop.arrival("/good", await shop.send(good));
  await shop.svix.application.delete("bad");
  await refused(shop.svix.application.get(bad), 404);
  await shop.svix.application.create({ name: "Again", uid: "bad" });
  await shop.gateway.stop();
  await shop.command("verify");
});

test("an application whose state record is damaged is still one after a rebuild", async (t) => {
  const shop = await Shop.start(t, { shards: 1 });
  const [app] = await shop.application("/in");
  await shop.svix.application.patch(app, { name: "the-last-version" });
  // Each record has the first digits of its start's ids. States get a pack of their own, the application's first.
  const digits = Buffer.from((await shop.send(app)).slice("msg_".length, "msg_".length + 16), "hex").reverse();
  await shop.gateway.stop();
  await shop.command("compact");
  const store = join(shop.gateway.folder, "data", "store-0");
  for (const name of readdirSync(store).filter((each) => each.endsWith(".pack"))) {
    const bytes = readFileSync(join(store, name));
    if (bytes.includes("the-last-version")) continue;
    const state = bytes.indexOf(digits);
    await writeFile(join(store, name), bytes.fill(0, state, state + digits.length));
  }
  await writeFile(join(store, "index.mdb-damaged"), "");
  await shop.gateway.start();
  await shop.arrival("/in", await shop.send(app));
  assert.equal((await shop.gateway.api("status")).error, 0);
  await shop.gateway.stop();
  await assert.rejects(shop.command("verify"), { stdout: new RegExp(app) });
});

test("full storage refuses messages, and still lets a secret be rotated and a payload expunged", async (t) => {
  const shop = await Shop.start(t, { more: '[storage]\nmax_size = "4MiB"', shards: 1 });
  const [app, endpoint] = await shop.application("/");
  await shop.steer("pause", endpoint);
  const send = () => shop.send(app, { payload: { a: "x".repeat(500_000) } });
  /** @type {string[]} */
  const ids = [];
  const fillUp = async () => {
    for (;;) ids.push(await send());
  };
  await refused(fillUp(), 503);
  await shop.svix.endpoint.rotateSecret(app, endpoint, { gracePeriodSeconds: 0 });
  for (const id of ids) await shop.svix.message.expungeContent(app, id);
  await until(() => send().catch(() => false));
});
