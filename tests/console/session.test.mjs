import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { consoleTest } from "./fixture.mjs";
import { program } from "./gateway.mjs";

consoleTest("signing in keeps the view, and covers every tab until signing out", async ({ tab, page, gateway }) => {
  await page.goto(`${gateway.admin}/#/errors`);
  await page.getByLabel("Token").fill("wrong");
  await tab.press("Sign in");
  await tab.sees("does not accept this token");
  await page.getByLabel("Token").fill(` ${gateway.token} `);
  await page.keyboard.press("Enter");
  await tab.sees("The Error Queue is empty");
  await page.reload();
  await tab.sees("The Error Queue is empty");

  const other = await page.context().newPage();
  await other.goto(`${gateway.admin}/#/jobs`);
  await tab.sees("No jobs yet", other);
  await other.getByRole("button", { name: "Sign out" }).click();
  await page.getByLabel("Token").waitFor();
  assert.equal(await page.getByLabel("Token").inputValue(), "");
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

consoleTest("a tab that was away at the sign-out comes back signed out", async ({ tab, page, gateway }) => {
  await tab.open();
  const away = await page.context().newPage();
  await away.goto(`${gateway.admin}/#/jobs`);
  await tab.sees("No jobs yet", away);
  await away.goto(`${gateway.admin}/healthz`);
  await page.getByRole("button", { name: "Sign out" }).click();
  await away.goBack();
  await away.getByLabel("Token").waitFor();
  assert.equal(await away.evaluate(() => sessionStorage.length), 0);
  await page.reload();
  await page.getByLabel("Token").fill(gateway.token);
  await tab.press("Sign in");
  await page.getByRole("navigation").waitFor();
  await page.reload();
  await page.getByRole("navigation").waitFor();
});

consoleTest(
  "a link signs in and leaves no token in the address; rights hide controls",
  async ({ tab, page, gateway }) => {
    const id = await gateway.send("/in/orders", "one");
    await page.goto(`${gateway.admin}/#token=viewer+token/0123456789=`);
    await tab.sees(/^error queue.*billing/, tab.card("Needs attention"));
    assert.equal(page.url(), `${gateway.admin}/#/`);
    assert.equal(await page.getByRole("button", { name: "Reprocess" }).count(), 0);
    await tab.go(`messages/${id}`);
    await tab.sees("Attempt 1 failed");
    assert.equal(await page.getByRole("button", { name: "Edit" }).count(), 0);
    await tab.go("state");
    await tab.sees("Your rights do not cover this view");
    await tab.go("components/analyser");
    await tab.sees("There is no such component");

    await page.goto(execFileSync(program, ["console", "--data", `${gateway.folder}/data`], { encoding: "utf8" }));
    await page.getByRole("link", { name: "Transient state" }).click();
    await tab.sees("No keys are set");
  },
);

consoleTest("it says when the gateway is gone, and recovers", async ({ tab, page, gateway }) => {
  await tab.open();
  await tab.sees("No messages yet");
  await gateway.kill();
  await tab.sees("What you see may be old");
  await gateway.start();
  await gateway.send("/in/results", "one");
  await tab.sees("1 in the last hour");
  await page.getByText("What you see may be old").waitFor({ state: "hidden" });
});

consoleTest("it names what a cluster's answers lack", async ({ tab, gateway, receiver }) => {
  await gateway.kill();
  // The receiver is neither a broker nor a node.
  gateway.configure(
    `cluster = { node = "one", brokers = "${receiver.origin.replace("http", "amqp")}", peers = "${receiver.origin}" }`,
  );
  await gateway.start();
  await tab.open(`messages/safe-${"f".repeat(31)}`);
  await tab.sees(`No answer from broker, ${receiver.origin}`);
  await tab.sees("there is no message");
});

consoleTest("every view fits a phone, and the theme follows the system or a choice", async ({ tab, page, gateway }) => {
  const id = await gateway.send("/in/orders", "x".repeat(500));
  await gateway.api(`transientstate/${"k".repeat(200)}`, "PUT", { value: "v".repeat(500) });
  await gateway.awaitCount("error", 1);
  await page.setViewportSize({ width: 320, height: 700 });
  await tab.open();
  for (const [view, sign] of [
    ["", "Needs attention"],
    ["routes", "Connectors"],
    ["components", "Per second"],
    ["components/billing", "Failed Archive"],
    ["destinations", "Origins"],
    ["flows", "No flows yet"],
    ["errors", id],
    [`messages/${id}`, "Download"],
    ["jobs", "Recent jobs"],
    ["state", "vvvv"],
  ]) {
    await tab.go(view);
    await page.locator("main").getByText(sign).first().waitFor({ state: "attached" });
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320, view);
  }
  const isCut = (/** @type {Element} */ label) =>
    label.getBoundingClientRect().width > (label.parentElement?.clientWidth ?? 0);
  for (const label of await page.locator("nav a > span:not(.badge)").all()) assert(!(await label.evaluate(isCut)));
  await page.emulateMedia({ colorScheme: "dark" });
  await page.locator("html[data-theme=dark]").waitFor();
  await page.getByLabel("Theme").selectOption("light");
  await page.reload();
  await page.locator("html[data-theme=light]").waitFor();
});

consoleTest(
  "a user of a sender's locker finds and mends its messages alone",
  async ({ tab, page, gateway, receiver }) => {
    await gateway.reload(`
    sender.billing.token = "billing"
    sender.shop.token = "shop"
    user.ops = { token = "ops", rights = { billing = ["read_messages", "modify_messages"] } }`);
    const request = { "X-SAFE-Target-URI": `${receiver.origin}/400`, "X-SAFE-Accept-Regex": "^2" };
    const id = await gateway.send("/http-safe/in", "seven", {
      ...request,
      "X-SAFE-Token": "billing",
      "X-SAFE-Flow": "cust-7",
    });
    await gateway.send("/http-safe/in", "eight", { ...request, "X-SAFE-Token": "billing", "X-SAFE-Flow": "cust-8" });
    await gateway.send("/http-safe/in", "other", { ...request, "X-SAFE-Token": "shop", "X-SAFE-Flow": "cust-7" });
    await gateway.awaitCount("error", 3);
    await tab.open("", "ops");
    await tab.seesTile("Error Queue", 2);
    await tab.go(`messages/${id}`);
    await tab.card("Summary").getByRole("link", { name: "cust-7" }).click();
    await tab.sees("1 message", tab.card("Results"));
    assert.equal(await page.getByLabel("Sender").inputValue(), "billing");

    receiver.isMended = true;
    await tab.go("errors");
    await tab.sees("2 messages", tab.card("Results"));
    await tab.press("Reprocess");
    await tab.confirm("Reprocess");
    await tab.sees("Reprocess: 2 delivered");
    await gateway.awaitCount("error", 1);
  },
);
