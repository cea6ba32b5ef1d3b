import assert from "node:assert/strict";
import { consoleTest } from "./fixture.mjs";
import { until } from "./gateway.mjs";
import { Vendor, withWebhooks } from "./webhooks.mjs";

const HTML = `"'><b id=planted>bold</b><img id=planted src=x>`;
const EXPIRED = "This link has expired or is not valid";

/** @type {typeof consoleTest} */
const portalTest = (name, run) => consoleTest(`portal: ${name}`, run, withWebhooks);

portalTest("an endpoint is added, tested, edited, disabled and deleted", async ({ tab, page, gateway, receiver }) => {
  const vendor = await new Vendor(gateway).start();
  await page.goto(await vendor.link());
  await tab.sees("No endpoints yet");
  assert.equal(page.url(), `${gateway.intake}/in/hooks/portal#/`);

  const dialog = page.getByRole("dialog");
  /** @param {string} label @param {string} text */
  const isRefusedAt = async (label, text) => {
    await page.keyboard.press("Enter");
    await tab.sees(text, dialog.locator(".field, fieldset", { hasText: label }));
    assert.equal(await dialog.getByRole("alert").count(), 1);
    assert.equal(await page.locator(":focus").getAttribute("aria-invalid"), "true");
  };
  await page.getByRole("button", { name: "Add an endpoint" }).press("Enter");
  await dialog.getByLabel("URL").fill("not a URL");
  await isRefusedAt("URL", "The URL cannot be used");
  await dialog.getByLabel("URL").fill(`${receiver.origin}/in`);
  await dialog.getByLabel("Rate limit").fill("fast");
  await isRefusedAt("Rate limit", "Expected a whole number");
  await dialog.getByLabel("Rate limit").fill("50");
  await dialog.getByLabel("order.shipped").check();
  await dialog.getByLabel("Channels").fill("eu, uk");
  await tab.press("Add a header");
  await dialog.getByLabel("Header name").fill("Host");
  await isRefusedAt("Headers", "The header Host cannot be set");
  await dialog.getByLabel("Header name").fill("X-Api-Key");
  await dialog.getByLabel("Header value").fill("hush");
  await tab.confirm("Add");
  await tab.sees("50 a second");
  const endpoint = `app/acme/endpoint/${page.url().split("/").at(-1)}`;

  // Saving other headers keeps the one whose value the page cannot read.
  await tab.press("Edit headers");
  await tab.press("Add a header");
  await dialog.getByLabel("Header name").last().fill("X-Team");
  await dialog.getByLabel("Header value").last().fill("blue");
  await tab.confirm("Save");
  await tab.press("Send a test event");
  await tab.confirm("Send");
  await until(() => receiver.accepted.length === 1);
  const [{ headers, body }] = receiver.accepted;
  assert.deepEqual([headers["x-api-key"], headers["x-team"]], ["hush", "blue"]);
  assert.match(String(body), /order\.shipped/);
  await tab.press("Edit headers");
  await dialog.getByRole("button", { name: "Remove" }).last().click();
  await tab.confirm("Save");
  assert.deepEqual(await vendor.call(`${endpoint}/headers`), { headers: { "X-Team": "blue" }, sensitive: [] });

  const secret = async () => String((await vendor.call(`${endpoint}/secret`)).key);
  const first = await secret();
  await tab.press("Reveal");
  await tab.sees(first);
  await tab.press("Rotate");
  await tab.confirm("Rotate");
  assert.notEqual(await secret(), first);
  await tab.sees(await secret());

  await tab.press("Edit");
  await dialog.getByLabel("order.shipped").uncheck();
  await dialog.getByLabel("Rate limit").fill("");
  await tab.confirm("Save");
  await tab.press("Disable");
  await tab.confirm("Disable");
  const { filterTypes, channels, throttleRate, disabled } = await vendor.call(endpoint);
  assert.deepEqual([filterTypes, channels, throttleRate, disabled], [null, ["eu", "uk"], null, true]);

  await page.reload();
  await tab.sees("This endpoint is disabled");
  await tab.press("Delete");
  await tab.confirm("Delete");
  await tab.sees("No endpoints yet");
});

portalTest("failed deliveries are listed, read, resent and recovered", async ({ tab, page, gateway, receiver }) => {
  const vendor = await new Vendor(gateway).start();
  const endpoint = await vendor.addEndpoint(`${receiver.origin}/500`);
  const oldest = await vendor.send('{"order":12345678901234567890123,"payload":{"a":[1]}}');
  for (let sent = 1; sent < 27; ++sent) await vendor.send();
  await gateway.awaitCount("error", 27);
  await page.goto(await vendor.link());
  await tab.sees("Failing");
  receiver.isMended = true;
  const delivered = await vendor.send();
  await until(() => receiver.accepted.length === 1);

  await page.goto(await vendor.link());
  await tab.sees("Acme Ltd");
  await tab.go(`endpoints/${endpoint}`);
  await tab.sees(delivered);
  await page.locator(".tile", { hasText: /^Failed27$/ }).waitFor();
  await tab.press("Failed");
  await page.getByText(delivered).waitFor({ state: "hidden" });
  await page.getByRole("link", { name: "Next page" }).click();
  await tab.sees(oldest);
  assert.equal(await tab.rows("Deliveries").count(), 2);

  await tab.rows("Deliveries").last().getByRole("link").click();
  await tab.sees("Answered 500");
  await tab.sees('{"order":12345678901234567890123', tab.card("Attempts"));
  assert.equal(
    await tab.card("Payload").locator("pre").textContent(),
    '{\n  "order": 12345678901234567890123,\n  "payload": {\n    "a": [\n      1\n    ]\n  }\n}',
  );
  await tab.press("Resend");
  await tab.sees("Answered 200");

  await tab.go(`endpoints/${endpoint}`);
  await tab.press("Recover messages");
  await tab.confirm("Recover");
  await tab.sees("The recovery queued 26 messages");
  await until(() => receiver.accepted.length === 28);
});

portalTest("an endpoint that the gateway disabled says why, and gets what it missed", async (given) => {
  const { tab, page, gateway, receiver } = given;
  const vendor = await new Vendor(gateway).start();
  const endpoint = await vendor.addEndpoint(`${receiver.origin}/410`);
  await vendor.send();
  await until(async () => (await vendor.call(`app/acme/endpoint/${endpoint}`)).disabled);
  receiver.isMended = true;
  const missed = await vendor.send();
  await page.goto(await vendor.link());
  await page.getByRole("link", { name: "/410" }).click();
  await tab.sees("It answered 410 Gone.", page.getByRole("alert"));
  await tab.press("Enable");
  await tab.press("Recover messages");
  await tab.sees("may no longer be stored");
  await tab.confirm("Recover");
  await tab.sees("The recovery queued 2 messages");
  await until(() => receiver.accepted.some(({ headers }) => headers["webhook-id"] === missed));
});

portalTest("controls follow the link, and a bad link says so", async ({ tab, page, gateway, receiver }) => {
  const vendor = await new Vendor(gateway).start();
  const endpoint = await vendor.addEndpoint(`${receiver.origin}/in`);
  const message = await vendor.send();
  /** @param {object} fields */
  const controlsWith = async (fields) => {
    await page.goto(await vendor.link(fields));
    await tab.sees("The addresses to which");
    await tab.go(`endpoints/${endpoint}`);
    await tab.sees(message);
    return page.locator("main button:not([aria-pressed])").allInnerTexts();
  };
  assert.deepEqual(await controlsWith({ readOnly: true }), []);
  assert.deepEqual(await controlsWith({ capabilities: ["ViewEndpointSecret"] }), ["Reveal"]);
  const sending = await controlsWith({ capabilities: ["CreateAttempts"] });
  assert.deepEqual(sending, ["Send a test event", "Recover messages", "Resend"]);

  await vendor.call("auth/app/acme/expire-all", {});
  await tab.sees(EXPIRED);
  assert.doesNotMatch(await page.locator("body").innerText(), /Acme/);

  const portal = `${gateway.intake}/in/hooks/portal`;
  const brief = await vendor.link({ expiry: 1 });
  const headers = { Authorization: `Bearer ${brief.split("#key=")[1]}` };
  await until(async () => (await fetch(`${gateway.intake}/in/hooks/api/v1/auth/session`, { headers })).status === 401);
  for (const bad of [brief, `${portal}#key=wrong`, `${portal}#key=%E2%82%AC`, `${portal}#key=the-token-of-the-shop`]) {
    await page.goto(await vendor.link());
    await tab.sees("Acme Ltd");
    await page.goto(bad);
    await tab.sees(EXPIRED);
  }
  await page.reload();
  await tab.sees(EXPIRED);
});

portalTest("on a phone, hostile and long text stays text and nothing scrolls sideways", async (given) => {
  const { tab, page, gateway, receiver } = given;
  const text = HTML + "w".repeat(150);
  const vendor = await new Vendor(gateway).start(text);
  const endpoint = await vendor.addEndpoint(`${receiver.origin}/500?${"w".repeat(300)}`, {
    description: text,
    headers: { "X-Note": text },
  });
  const message = await vendor.send(JSON.stringify({ text }));
  await gateway.awaitCount("error", 1);

  /** @param {import("playwright-core").Locator} place */
  const fits = async (place, shown = HTML.slice(1)) => {
    await tab.sees(shown, place);
    assert.equal(await page.locator("#planted").count(), 0);
    const wide = await page.evaluate(() =>
      [...document.querySelectorAll("html, .table, .dialog-body, .choices, .body")]
        .filter((each) => each.scrollWidth > each.clientWidth)
        .map((each) => `${each.tagName} ${each.className}`),
    );
    assert.deepEqual(wide, [], page.url());
  };
  await page.setViewportSize({ width: 375, height: 667 });
  await page.goto(await vendor.link());
  await fits(tab.card("Endpoints"));
  await tab.go(`endpoints/${endpoint}`);
  await fits(tab.card("Headers"));
  await fits(tab.card("Deliveries"), message);
  await tab.press("Reveal");
  await fits(tab.card("Signing secret"), "Hide");
  await tab.press("Edit");
  await fits(page.getByRole("dialog"));
  await tab.go("messages");
  await fits(tab.card("Messages"), message);
  await tab.go(`messages/${message}`);
  await fits(tab.card("Payload"));
  await fits(tab.card("Attempts"));
});

portalTest("it works behind a proxy's path, in a frame that is denied storage", async ({ page, gateway, receiver }) => {
  const vendor = await new Vendor(gateway).start();
  await vendor.addEndpoint(`${receiver.origin}/in`);
  const proxy = `${gateway.intake}/behind/a/proxy`;
  await page.route(`${gateway.intake}/**`, async (route) => {
    const url = route.request().url();
    assert(url.startsWith(proxy), url);
    await route.fulfill({ response: await route.fetch({ url: url.replace(proxy, `${gateway.intake}/in/hooks`) }) });
  });
  const source = `${proxy}/portal?theme=dark${new URL(await vendor.link()).hash}`;
  const body = `<iframe sandbox="allow-scripts allow-same-origin allow-forms" src="${source}"></iframe>`;
  await page.route(`${gateway.admin}/vendor`, (route) => route.fulfill({ contentType: "text/html", body }));
  await page.addInitScript(() => {
    const get = () => {
      throw new DOMException("Access is denied for this document.", "SecurityError");
    };
    for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, { get });
  });
  await page.goto(`${gateway.admin}/vendor`);
  const frame = page.frameLocator("iframe");
  await frame.getByRole("link", { name: `${receiver.origin}/in` }).waitFor();
  assert.equal(await frame.locator("html").getAttribute("data-theme"), "dark");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
