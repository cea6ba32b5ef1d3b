import assert from "node:assert/strict";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { createServer } from "node:https";
import { join } from "node:path";
import { test } from "node:test";
import { Shop, TOKEN, refused, run, until, verifies } from "./shop.mjs";

const PUBLIC_ONLY = { targets: "" };

/**
 * A name server that knows no name until it is told to, and then gives 127.0.0.1 for each.
 * @param {import("node:test").TestContext} t
 */
async function startNameServer(t) {
  const socket = createSocket("udp4").bind(0, "127.0.0.1");
  t.after(() => socket.close());
  await once(socket, "listening");
  const server = { knowsNames: false, table: `[dns]\nservers = ["127.0.0.1:${socket.address().port}"]` };
  socket.on("message", (query, from) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const answers = server.knowsNames && question.at(-3) === 1 ? 1 : 0;
    const head = [query[0], query[1], 0x81, server.knowsNames ? 0x80 : 0x83, 0, 1, 0, answers, 0, 0, 0, 0];
    const record = answers ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, 127, 0, 0, 1] : [];
    socket.send(Buffer.from([...head, ...question, ...record]), from.port, from.address);
  });
  return server;
}

/**
 * Sends a message, and checks that its one attempt was denied without telling the address.
 * @param {Shop} shop
 * @param {string} app
 */
async function expectDenial(shop, app) {
  const id = await shop.send(app);
  await shop.settle();
  const { data } = await shop.svix.messageAttempt.listByMsg(app, id);
  assert.deepEqual(
    data.map((attempt) => attempt.response),
    ["The endpoint's address is not one that the gateway may send to."],
  );
  assert(!shop.idsAt("/").includes(id));
}

test("by default a private address is refused when it is saved, and again at the connection", async (t) => {
  const names = await startNameServer(t);
  const shop = await Shop.start(t, { input: PUBLIC_ONLY, more: names.table });
  const { port } = new URL(shop.receiver.origin);
  const [app] = await shop.application();
  const endpoint = await shop.endpoint(app, "", { url: `http://customer.test:${port}/` });
  for (const host of ["127.0.0.1", "[::ffff:127.0.0.1]"]) {
    const url = `http://${host}:${port}/`;
    assert.equal(await refused(shop.endpoint(app, "", { url }), 422), "body.url");
    await refused(shop.svix.endpoint.patch(app, endpoint, { url }), 422);
    await refused(shop.svix.endpoint.update(app, "new", { url }), 422);
  }
  names.knowsNames = true;
  await expectDenial(shop, app);
  // A lookup that takes over a second lets the URL pass, so a slow machine gets more tries.
  const body = JSON.stringify({ url: `http://customer.test:${port}/` });
  await until(async () => (await shop.call("POST", `app/${app}/endpoint`, body)).status === 422);
});

test("narrower lists hold for saved endpoints and for open connections", async (t) => {
  const shop = await Shop.start(t, { shards: 1 });
  const [app] = await shop.application("/");
  await refused(shop.endpoint(app, "", { url: shop.gateway.admin }), 422);
  await shop.arrival("/", await shop.send(app));
  await shop.reload({ input: PUBLIC_ONLY });
  await expectDenial(shop, app);
  await shop.reload({ more: '[targets]\ndeny = ["127.0.0.1"]' });
  await expectDenial(shop, app);
  await refused(shop.endpoint(app, "/"), 422);
});

test("an endpoint does not use the connection of an output that may reach its address", async (t) => {
  const names = await startNameServer(t);
  const shop = await Shop.start(t, { input: PUBLIC_ONLY, more: names.table, shards: 1 });
  const url = shop.receiver.origin.replace("127.0.0.1", "inside.test");
  const [app] = await shop.application();
  await shop.endpoint(app, "", { url });
  const route = `[ingress]\ntokens = ["t"]\n[input.in]\ntype = "http"\nto = "out"\n[output.out]\ntype = "http"\nurl = "${url}"`;
  await shop.reload({ input: PUBLIC_ONLY, more: `${names.table}\n${route}` });
  names.knowsNames = true;
  await shop.gateway.send("/in/in", "ours", { "X-SAFE-Token": "t" });
  await shop.settle();
  assert.equal(shop.at("/").length, 1);
  await expectDenial(shop, app);
});

test("an endpoint borrows none of its destination's credentials", async (t) => {
  const shop = await Shop.start(t);
  const [cert, key] = ["cert.pem", "key.pem"].map((name) => join(shop.gateway.folder, name));
  const options = "req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  await run("openssl", [...options.split(" "), "-out", cert, "-keyout", key]);
  const tls = { cert: readFileSync(cert), key: readFileSync(key), requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, (request, response) => {
    response.end(
      /** @type {import("node:tls").TLSSocket} */ (request.socket).getPeerX509Certificate()?.subject ?? "nobody",
    );
  });
  t.after(() => server.close().closeAllConnections());
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `https://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
  const secret = `whsec_${btoa("the destination's signing secret")}`;
  await shop.reload({
    more: `
      [destination."RECEIVER"]
      headers = { X-Api-Key = "ours" }
      sign = ["${secret}"]
      oauth2 = { token_url = "RECEIVER/token", client_id = "a", client_secret = "b" }
      senders = ["shop"]
      [destination."${url}"]
      tls = { ca = "cert.pem", cert = "cert.pem", key = "key.pem" }
      senders = ["shop"]`,
  });
  const [app] = await shop.application("/");
  const secure = await shop.endpoint(app, "", { url });
  const sent = await shop.arrival("/", await shop.send(app));
  await shop.settle();
  assert.deepEqual(
    [sent.headers["x-api-key"], sent.headers.authorization, verifies(sent, secret)],
    [undefined, undefined, false],
  );
  assert.deepEqual(shop.at("/token"), []);
  assert.equal((await shop.svix.messageAttempt.listByEndpoint(app, secure)).data[0].response, "nobody");
});

// The sanitizers' own checks open files.
test(
  "a URL can be saved while the gateway has no file descriptor left",
  { skip: !!process.env.E2E_SANITIZERS },
  async (t) => {
    const names = await startNameServer(t);
    const shop = await Shop.start(t, { more: names.table });
    const [app] = await shop.application();
    const agent = new Agent({ keepAlive: true, maxSockets: 1 });
    t.after(() => agent.destroy());
    const options = { method: "POST", agent, headers: { Authorization: `Bearer ${TOKEN}` } };
    /** @type {(url: string) => Promise<unknown>} */
    const save = (url) =>
      new Promise((resolve, reject) => {
        request(`${shop.gateway.intake}/in/hooks/api/v1/app/${app}/endpoint`, options, (response) =>
          resolve(response.resume().statusCode),
        )
          .on("error", reject)
          .end(JSON.stringify({ url }));
      });
    assert.equal(await save(shop.receiver.origin), 201);
    /** @param {number} files */
    const limit = (files) => run("prlimit", [`--pid=${shop.gateway.process?.pid}`, `--nofile=${files}:`]);
    await limit(3);
    assert.equal(await save("http://customer.test/"), 201);
    await limit(1024);
  },
);
