import assert from "node:assert/strict";
import { test } from "node:test";
import { Shop, operatorsId, refused, until } from "./shop.mjs";

test("a new URL and a test event close the endpoint's breaker", async (t) => {
  const input = { breaker: '{ failures = 1, cooldown = "1h" }', retry: '{ max = 5, interval = "10ms" }' };
  const shop = await Shop.start(t, { input });
  const [app, moved, mended] = await shop.application("/500", "/503");
  const id = await shop.send(app);
  for (const endpoint of [moved, mended]) {
    await until(async () => (await shop.call("GET", `app/${app}/endpoint/${endpoint}`)).json.failingSince);
  }
  await shop.svix.endpoint.patch(app, moved, { url: `${shop.receiver.origin}/new` });
  await shop.arrival("/new", id);
  shop.receiver.isMended = true;
  await shop.svix.endpoint.sendExample(app, mended, { eventType: "test" });
  await shop.arrival("/503", id);
  await until(async () => (await shop.call("GET", `app/${app}/endpoint/${mended}`)).json.failingSince === null);
});

test("a link that cannot manage endpoints is not shown the login in a URL", async (t) => {
  const shop = await Shop.start(t);
  const [app] = await shop.application();
  const endpoint = await shop.endpoint(app, "", { url: `${shop.receiver.origin.replace("//", "//bob:hunter2@")}/in` });
  const id = await shop.send(app);
  await shop.settle();
  const paths = ["endpoint", `endpoint/${endpoint}`, `attempt/endpoint/${endpoint}`, `msg/${id}/endpoint`];
  for (const readOnly of [true, false]) {
    const { token } = await shop.svix.authentication.appPortalAccess(app, { readOnly });
    for (const path of paths) {
      const { text } = await shop.call("GET", `app/${app}/${path}`, undefined, token);
      assert.match(text, readOnly ? /\/\/\*\*\*@/ : /bob:hunter2@/);
    }
  }
});

test("a patch of an endpoint sets its headers", async (t) => {
  const shop = await Shop.start(t);
  const [app, endpoint] = await shop.application("/in");
  await shop.call("PATCH", `app/${app}/endpoint/${endpoint}`, '{"headers": {"X-Team": "a"}}');
  await shop.svix.endpoint.patch(app, endpoint, { description: "The headers stay." });
  assert.equal((await shop.arrival("/in", await shop.send(app))).headers["x-team"], "a");
});

test("an operator cannot resend an expunged message, and is told the spelling of an id", async (t) => {
  const shop = await Shop.start(t);
  const [app] = await shop.application("/in");
  const id = await shop.send(app);
  await shop.settle();
  await shop.svix.message.expungeContent(app, id);
  await assert.rejects(shop.gateway.api(`messages/${operatorsId(id)}/resend`, "POST"), /expunged/);
  await assert.rejects(shop.gateway.api(`messages/${id}`), new RegExp(operatorsId(id)));
});

test("a mistyped input is named as the mistake, but not to a stranger", async (t) => {
  const shop = await Shop.start(t);
  assert.equal(await refused(shop.client(undefined, "hook").application.list(), 404), "not_found");
  const headers = { Authorization: "Bearer wrong" };
  assert.equal((await fetch(`${shop.gateway.intake}/in/hook/api/v1/app`, { headers })).status, 401);
});

test("the failed deliveries of what is deleted leave the Error Queue, and its host leaves the problems", async (t) => {
  const shop = await Shop.start(t);
  const [app, first] = await shop.application("/500", "/503");
  await shop.sendMany(app, 3);
  await shop.gateway.awaitCount("error", 3);
  await shop.settle();
  await shop.svix.endpoint.delete(app, first);
  const errors = async () => JSON.stringify(await shop.gateway.api(`messages?state=error&flow=${first}`));
  await until(async () => (await errors()) === "[]");
  assert.equal((await shop.gateway.api("status")).error, 3);
  await shop.svix.application.delete(app);
  await shop.gateway.awaitCount("error", 0);
  assert.equal((await shop.gateway.api("health")).ok, true);
});
