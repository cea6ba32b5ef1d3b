import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { program } from "../console/gateway.mjs";
import { Shop, TOKEN, run, until } from "./shop.mjs";

/** @param {string} path */
const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

test("make demo shows a retry and a callback", async () => {
  assert.match((await run(inRepository("tools/demo"), [dirname(program)])).stdout, /answered 503[^]*order 42 booked/);
});

test("make webhooks-demo sends, verifies and ticks", async () => {
  const { stdout } = await run(inRepository("tools/webhooks-demo"), [dirname(program)]);
  assert.match(stdout, /answered 503[^]*webhook-signature: v1,[^]*portal#key=[^]*200[^]*200[^]*401[^]*"tick"/);
  assert.equal(stdout.match(/POST \/github/g)?.length, 1);
});

test("examples/sending-webhooks.toml tells the shop of a disabled endpoint", async (t) => {
  const shop = await Shop.start(t);
  const example = readFileSync(inRepository("examples/sending-webhooks.toml"), "utf8")
    .replace('{ env = "SHOP_TOKEN" }', `"${TOKEN}"`)
    .replace('type = "webhooks"', '$&\ntargets = { allow = ["127.0.0.1"] }')
    .replace("https://shop.example.com", shop.receiver.origin);
  await shop.gateway.reload(example);
  await shop.send((await shop.application("/410"))[0]);
  await until(() => shop.at("/webhook-events").length > 0);
  await shop.settle();
  assert.equal(shop.at("/webhook-events").length, 1);
  assert.match(String(shop.at("/webhook-events")[0].body), /endpoint.disabled/);
});
