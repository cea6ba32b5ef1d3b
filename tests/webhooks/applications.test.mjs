import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Ordering } from "svix";
import { Shop, TOKEN, everyPage, idsOf, refused, run, verifies } from "./shop.mjs";

test("an application is made, found by either name, changed and deleted", async (t) => {
  const { svix } = await Shop.start(t);
  await svix.health.get();
  const made = await svix.application.create({ name: "Äcme", uid: "acme", metadata: { plan: "gold" } });
  assert.match(made.id, /^app_\w{27}$/);
  assert.deepEqual(await svix.application.get("acme"), made);
  assert.deepEqual(await svix.application.getOrCreate({ name: "Other", uid: "acme" }), made);
  assert.equal(await refused(svix.application.create({ name: "Other", uid: "acme" }), 409), "conflict");

  const patched = await svix.application.patch(made.id, { uid: "acme-2", throttleRate: 5 });
  assert.deepEqual([patched.name, patched.metadata, patched.throttleRate], ["Äcme", { plan: "gold" }, 5]);
  await refused(svix.application.get("acme"), 404);
  const put = await svix.application.update("acme-2", { name: "Acme" });
  assert.deepEqual([put.id, put.uid, put.metadata, put.throttleRate], [made.id, "acme-2", {}, null]);

  const upserted = await svix.application.update("acme", { name: "New" });
  assert.notEqual(upserted.id, made.id);
  await refused(svix.application.patch("acme", { uid: "acme-2" }), 409);
  await refused(svix.application.patch("nobody", { name: "x" }), 404);
  await refused(svix.application.update("app_nobody", { name: "x" }), 404);

  await svix.application.delete("acme-2");
  await refused(svix.application.get(made.id), 404);
  await refused(svix.application.delete(made.id), 404);
  assert.deepEqual(idsOf(await svix.application.list()), [upserted.id]);
});

test("applications are listed in pages, either way round, and by their endpoints", async (t) => {
  const shop = await Shop.start(t);
  const { svix } = shop;
  const ids = [];
  for (let i = 0; i < 5; i++) ids.push((await shop.application())[0]);
  await shop.endpoint(ids[1], "/", { disabled: true });
  await shop.endpoint(ids[3], "/");
  /** @param {import("svix").ApplicationListOptions} options */
  const listed = async (options) => idsOf(await everyPage((at) => svix.application.list({ ...at, ...options })));
  assert.deepEqual(await listed({}), ids);
  assert.deepEqual(await listed({ order: Ordering.Descending }), [...ids].reverse());
  assert.deepEqual(await listed({ excludeAppsWithNoEndpoints: true }), [ids[1], ids[3]]);
  assert.deepEqual(await listed({ excludeAppsWithDisabledEndpoints: true }), [ids[0], ...ids.slice(2)]);
});

test("calls that race make one of each thing, and lose no change", async (t) => {
  const shop = await Shop.start(t);
  const { svix } = shop;
  /** @param {(index: number) => Promise<{ id: string }>} make */
  const distinct = async (make) => new Set(idsOf(await Promise.all(Array.from({ length: 8 }, (_, i) => make(i))))).size;
  const once = { idempotencyKey: "once" };
  const url = shop.receiver.origin;
  assert.equal(await distinct(() => svix.application.create({ name: "a" }, once)), 1);
  assert.equal(await distinct(() => svix.application.create({ name: "a", uid: "a" }, { idempotencyKey: "a" })), 1);
  assert.equal(await distinct(() => svix.application.getOrCreate({ name: "b", uid: "b" })), 1);
  assert.equal(await distinct(() => svix.application.update("c", { name: "c" })), 1);
  assert.equal(await distinct(() => svix.endpoint.create("b", { url }, once)), 1);
  assert.equal(await distinct(() => svix.endpoint.update("b", "main", { url })), 1);
  assert.equal(await distinct(() => svix.endpoint.create("b", { url })), 8);
  const message = { eventType: "x", payload: {}, application: { name: "d" } };
  assert.equal(await distinct(() => svix.message.create("d", message)), 8);
  assert.equal((await svix.application.list()).data.length, 5);
  assert.equal((await svix.endpoint.list("b")).data.length, 10);
  assert.equal((await svix.message.list("d")).data.length, 8);
});

test("an event type is made, listed, changed, archived and expunged", async (t) => {
  const shop = await Shop.start(t);
  const { eventType } = shop.svix;
  const schemas = { 1: { type: "object" } };
  const type = { name: "b.paid", description: "Paid", groupName: "b", schemas };
  const made = await eventType.create(type, { idempotencyKey: "once" });
  assert.deepEqual(made.schemas, schemas);
  assert.deepEqual(await eventType.create(type, { idempotencyKey: "once" }), made);
  assert.deepEqual(await eventType.get("b.paid"), made);
  await refused(eventType.create(type), 409);
  for (const name of ["c", "a", "d"]) await eventType.update(name, { description: name });
  const patched = await eventType.patch("b.paid", { deprecated: true });
  assert.deepEqual([patched.deprecated, patched.description, patched.schemas], [true, "Paid", schemas]);
  await refused(eventType.patch("e", {}), 404);

  const [app] = await shop.application();
  const endpoint = await shop.endpoint(app, "/", { filterTypes: ["c"] });
  await eventType.delete("c");
  await shop.svix.endpoint.patch(app, endpoint, { filterTypes: ["c", "a"] });
  assert.equal(await refused(shop.endpoint(app, "/", { filterTypes: ["c"] }), 422), "body.filterTypes");
  await eventType.delete("d", { expunge: true });
  await refused(eventType.get("d"), 404);

  /** @param {import("svix").EventTypeListOptions} options */
  const names = async (options) => {
    /** @type {{ name: string }[]} */
    const types = await everyPage((at) => eventType.list({ ...at, ...options }));
    return types.map((each) => each.name);
  };
  assert.deepEqual(await names({}), ["a", "b.paid"]);
  assert.deepEqual(await names({ includeArchived: true, order: Ordering.Descending }), ["c", "b.paid", "a"]);
  assert.equal((await eventType.list()).data[1].schemas, null);
  assert.deepEqual((await eventType.list({ withContent: true })).data[1].schemas, schemas);
  assert.equal((await eventType.create({ name: "c", description: "" })).archived, false);
});

test("the script of from-svix.md copies types, applications, endpoints and secrets, and can be run again", async (t) => {
  const [from, to] = [await Shop.start(t), await Shop.start(t)];
  await from.svix.eventType.create({ name: "order.paid", description: "" });
  const [app] = await from.application();
  const fields = { filterTypes: ["order.paid"], headers: { "X-Team": "a", "X-Api-Key": "hidden" } };
  const endpoint = await from.endpoint(app, "/moved", fields);
  await from.svix.eventType.delete("order.paid");

  const page = readFileSync(new URL("../../docs/from-svix.md", import.meta.url), "utf8");
  const script = /```js\n(import[^]*?)```/.exec(page)?.[1] ?? "";
  const [SVIX_URL, GATEWAY_URL] = [from, to].map((shop) => `${shop.gateway.intake}/in/hooks`);
  const env = { SVIX_URL, GATEWAY_URL, SVIX_TOKEN: TOKEN, SHOP_TOKEN: TOKEN };
  const cwd = new URL(".", import.meta.url);
  for (let round = 0; round < 2; round++) {
    assert.match(
      (await run(process.execPath, ["--input-type=module", "-e", script], { env, cwd })).stdout,
      /X-Api-Key/,
    );
  }
  const request = await from.arrival("/moved", await to.send(`svix-${app}`));
  assert(verifies(request, (await from.svix.endpoint.getSecret(app, endpoint)).key));
  assert.equal(request.headers["x-team"], "a");
  assert.equal((await to.svix.endpoint.list(`svix-${app}`)).data.length, 1);
  assert((await to.svix.eventType.get("order.paid")).archived);
});
