import assert from "node:assert/strict";
import { test } from "node:test";
import { AppPortalCapability } from "svix";
import { EVER, Shop, refused, until } from "./shop.mjs";

const SECOND_INPUT = '[input.second]\ntype = "webhooks"\n[sender.second]\ntoken = "second"\ninputs = ["second"]';

/**
 * Each call that a portal's token can make, with the capabilities of which it needs one.
 * @param {string} app
 * @param {string} endpoint
 * @param {string} message
 */
function portalCalls(app, endpoint, message) {
  const [ep, msg] = [`app/${app}/endpoint/${endpoint}`, `app/${app}/msg/${message}`];
  const lists = [
    `app/${app}/endpoint`,
    `app/${app}/msg`,
    `app/${app}/attempt/endpoint/${endpoint}`,
    `app/${app}/attempt/msg/${message}`,
  ];
  const reads = [...lists, ep, `${ep}/stats`, `${ep}/attempt-stats`, `${ep}/msg`, msg, `${msg}/endpoint`];
  const sends = [`${ep}/send-example`, `${ep}/recover`, `${ep}/replay-missing`, `${msg}/endpoint/${endpoint}/resend`];
  return [
    ...reads.map((path) => ["GET", path, "ViewBase"]),
    ...sends.map((path) => ["POST", path, "CreateAttempts"]),
    ["GET", `${ep}/secret`, "ViewEndpointSecret ManageEndpointSecret ManageEndpoint"],
    ["POST", `${ep}/secret/rotate`, "ManageEndpointSecret ManageEndpoint"],
    ...["GET", "PUT", "PATCH"].map((method) => [method, `${ep}/headers`, "ManageEndpoint"]),
    ["POST", `app/${app}/endpoint`, "ManageEndpoint"],
    ...["PUT", "PATCH", "DELETE"].map((method) => [method, ep, "ManageEndpoint"]),
  ];
}

/**
 * Returns the status of a call whose body suits every call. It waits out the portal's rate.
 * @param {Shop} shop
 * @param {string} token
 * @param {string} method
 * @param {string} path
 */
async function statusOf(shop, token, method, path, input = "hooks") {
  const fields = { url: shop.receiver.origin, name: "a", eventType: "a", payload: {}, headers: {}, ...EVER };
  const body = method === "GET" ? undefined : JSON.stringify(fields);
  let status = 0;
  await until(async () => (status = (await shop.call(method, path, body, token, input)).status) !== 429);
  return status;
}

test("a portal's token reaches nothing of another application or input", async (t) => {
  const shop = await Shop.start(t, { more: SECOND_INPUT });
  const [mine, myEndpoint] = await shop.application("/mine");
  const [theirs, theirEndpoint] = await shop.application("/theirs");
  const [myMessage, theirMessage] = [await shop.send(mine), await shop.send(theirs, { eventId: "e" })];
  await shop.settle();
  const [theirAttempt] = (await shop.svix.messageAttempt.listByMsg(theirs, theirMessage)).data;
  const theirTask = await shop.svix.endpoint.recover(theirs, theirEndpoint, EVER);
  const { token, url } = await shop.svix.authentication.appPortalAccess(mine, {});
  assert.equal(url, `${shop.gateway.intake}/in/hooks/portal#key=${token}`);
  /** @type {(method: string, path: string, status: number, shown?: string, input?: string) => Promise<void>} */
  const expect = async (method, path, status, shown = token, input) =>
    assert.equal(await statusOf(shop, shown, method, path, input), status, `${method} ${path}`);

  for (const [method, path] of portalCalls(theirs, theirEndpoint, theirMessage)) await expect(method, path, 403);
  for (const ids of [
    [theirEndpoint, myMessage],
    [myEndpoint, theirMessage],
    [myEndpoint, "e"],
  ]) {
    const foreign = ids[0] === theirEndpoint ? theirEndpoint : `msg/${ids[1]}`;
    for (const [method, path] of portalCalls(mine, ids[0], ids[1]))
      if (path.includes(foreign)) await expect(method, path, 404);
  }
  await expect("GET", `app/${mine}/msg/${myMessage}/attempt/${theirAttempt.id}`, 404);
  await expect("GET", `background-task/${theirTask.id}`, 404);

  for (const call of [
    ...[
      "GET app",
      "POST app",
      `POST app/${mine}/msg`,
      `DELETE app/${mine}/msg/${myMessage}/content`,
      "POST event-type",
    ],
    ...["GET", "PUT", "PATCH", "DELETE"].flatMap((method) => [`${method} app/${mine}`, `${method} event-type/a`]),
    ...[`app-portal-access/${mine}`, `dashboard-access/${mine}`, `app/${mine}/expire-all`].map((x) => `POST auth/${x}`),
  ]) {
    await expect(call.split(" ")[0], call.split(" ")[1], 403);
  }

  await expect("GET", `app/${theirs}/endpoint`, 401, token.replace(mine, theirs));
  await expect("GET", `app/${mine}/endpoint`, 401, token, "second");
  await expect("GET", `app/${mine}/endpoint`, 404, "second", "second");
  const twin = await shop.client("second", "second").application.create({ name: "twin" });
  await expect("GET", `app/${twin.id}/msg/${myMessage}`, 404, "second", "second");
  const headers = { Authorization: `Bearer ${token}`, "X-SAFE-Token": token };
  assert.equal((await fetch(`${shop.gateway.intake}/http-safe/in`, { method: "POST", headers })).status, 401);
  assert.equal((await fetch(`${shop.gateway.admin}/api/status`, { headers })).status, 401);
  await refused(shop.client(token).endpoint.create(mine, { url: "x".repeat(20_000) }), 413);
  assert.equal(shop.receiver.accepted.length, 2);
});

test("a portal's token has only its capabilities", async (t) => {
  const shop = await Shop.start(t);
  for (const capability of Object.values(AppPortalCapability)) {
    const [app, endpoint] = await shop.application("/");
    const { token } = await shop.svix.authentication.appPortalAccess(app, { capabilities: [capability] });
    for (const [method, path, needed] of portalCalls(app, endpoint, await shop.send(app))) {
      const status = await statusOf(shop, token, method, path);
      const isAllowed = needed === "ViewBase" || needed.split(" ").includes(capability);
      assert(isAllowed ? status < 300 : status === 403, `${capability}: ${method} ${path} gave ${status}`);
    }
  }
  const { token } = await shop.svix.authentication.appPortalAccess("new", {
    readOnly: true,
    application: { name: "New" },
  });
  const { json } = await shop.call("GET", "auth/session", undefined, token);
  assert.deepEqual([json.appName, json.capabilities], ["New", ["ViewBase"]]);
  await refused(shop.client(token.replace(".1.0.", ".63.0.")).endpoint.list("new"), 401);

  await shop.svix.eventType.create({ name: "shown", description: "" });
  await shop.svix.eventType.create({ name: "flagged", description: "", featureFlags: ["beta"] });
  await shop.svix.eventType.create({ name: "archived", description: "", archived: true });
  const { data } = await shop.client(token).eventType.list({ includeArchived: true });
  assert.deepEqual(
    data.map((type) => type.name),
    ["shown"],
  );
});

test("a portal's token expires, is revoked for good, and ends with its sender's right", async (t) => {
  const more = '[sender.other]\ntoken = "other"\ninputs = ["hooks"]';
  const shop = await Shop.start(t, { input: { public_url: '"https://hooks.example.com/x/"' }, more });
  const [app] = await shop.application();
  /** @param {import("svix").AppPortalAccessIn} fields */
  const link = async (fields = {}) => (await shop.svix.authentication.appPortalAccess(app, fields)).token;
  /** @param {string[]} tokens */
  const statuses = (...tokens) => Promise.all(tokens.map((token) => statusOf(shop, token, "GET", "auth/session")));
  assert.match((await shop.svix.authentication.dashboardAccess(app)).url, /^https:\/\/hooks.example.com\/x\/portal#/);

  const [brief, left, ann, bob] = [
    await link({ expiry: 1 }),
    await link(),
    await link({ sessionId: "ann" }),
    await link({ sessionId: "bob" }),
  ];
  await shop.client(left).authentication.logout();
  await shop.svix.authentication.expireAll(app, { sessionIds: ["ann"] });
  await shop.svix.authentication.expireAll(app, { expiry: 3600 });
  await shop.crash();
  assert.deepEqual(await statuses(left, ann, bob), [401, 401, 200]);
  await until(async () => (await statuses(brief))[0] === 401);
  await shop.svix.authentication.expireAll(app, {});
  const fresh = await link();
  const { token: others } = await shop.client("other").authentication.appPortalAccess(app, {});
  assert.deepEqual(await statuses(bob, fresh, others), [401, 200, 200]);
  await shop.reload({ more: more.replace('["hooks"]', "[]") });
  assert.deepEqual(await statuses(fresh, others), [200, 401]);
  await shop.svix.application.delete(app);
  assert.deepEqual(await statuses(fresh), [401]);
});
