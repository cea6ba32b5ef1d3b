// The console shows the gateway's own judgement of its health, and says when it cannot know.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { consoleTest, routes } from "./fixture.mjs";

/**
 * An input of the same name with `_in` feeds it.
 * @param {string} name
 * @param {string} url
 */
const output = (name, url, settings = "") =>
  `[input.${name}_in]\ntype = "http"\nto = "${name}"\n[output.${name}]\ntype = "http"\nurl = "${url}"\n${settings}\n`;

consoleTest("each trouble that the gateway names is shown, also to a user with only control", async (given) => {
  const { tab, page, gateway, receiver } = given;
  const failing = `${receiver.origin}/503`;
  await gateway.reload(
    routes(receiver.origin, ["control"]) +
      output("lossy", failing, 'retry = { max = 0 }\nretries_exceeded = "discard"') +
      output("halting", failing, 'retry = { max = 0 }\nretries_exceeded = "stop"') +
      output(
        "guarded",
        failing,
        `retry = { max = 0 }\nbreaker = { failures = 1, cooldown = "1h" }\non_failure = "standby"`,
      ) +
      output("slow", `${receiver.origin}/hang`, 'timeout = "1h"'),
  );
  await tab.open("", "viewer+token/0123456789=");
  await tab.sees("All is well");
  for (const name of ["lossy", "halting", "guarded", "slow"]) await gateway.send(`/in/${name}_in`, name);
  const problems = tab.card("Needs attention").getByRole("listitem");
  for (const kind of [
    /^discarding.*lossy/,
    /^stopped.*halting/,
    /^failing.*guarded/,
    /^breaker open.*guarded/,
    /^hanging.*slow/,
  ]) {
    await problems.filter({ hasText: kind }).first().waitFor();
  }
  await gateway.api("destinations/pause", "POST", { destination: receiver.origin });
  await tab.sees(/^paused/, problems);
  assert.equal(await page.getByText("All is well").count(), 0);

  await tab.go("components/lossy");
  await tab.sees("When retries run outThe message is discarded");
  await tab.go("components/halting");
  await tab.sees("When retries run outThe output stops");
});

consoleTest("a destination is failing until an attempt succeeds, over a restart too", async (given) => {
  const { tab, page, gateway, receiver } = given;
  const headers = {
    "X-SAFE-Target-URI": `${receiver.origin}/400`,
    "X-SAFE-Accept-Regex": "^2",
    "X-SAFE-Max-Retries": "0",
    "X-SAFE-Retry-Interval": "1s",
  };
  const id = await gateway.send("/http-safe/in", "refused", headers);
  await tab.open(`messages/${id}`);
  await tab.sees("The receiver refused the message", page.getByRole("alert"));
  await tab.sees("refused", tab.card("Events").locator(".reason"));

  await gateway.send("/http-safe/in", "unanswered", { ...headers, "X-SAFE-Target-URI": `${receiver.origin}/503` });
  await gateway.awaitCount("error", 2);
  await gateway.stop();
  await gateway.start();
  await page.reload();
  await tab.go("destinations");
  await page.getByRole("row", { name: /failing.*503/ }).waitFor();
  receiver.isMended = true;
  await gateway.send("/http-safe/in", "later", { ...headers, "X-SAFE-Delay": "1h" });
  await gateway.send("/http-safe/in", "now", headers);
  await page.getByRole("row", { name: "healthy" }).waitFor();

  await gateway.stop();
  await gateway.start();
  await tab.go("");
  await page.reload();
  await tab.sees("1 in the last hour");
});

consoleTest("failures are grouped by status, each with its own advice", async (given) => {
  const { tab, page, gateway, receiver } = given;
  await gateway.reload(output("picky", `${receiver.origin}/401`));
  await gateway.send("/in/picky_in", "one");
  await tab.open();
  await tab.sees("The receiver refused the credentials");
  await gateway.reload(output("picky", `${receiver.origin}/422`));
  await gateway.sendEach("/in/picky_in", ["two", "three"]);
  await gateway.awaitCount("error", 3);
  await page.getByRole("link", { name: "They failed in 2 ways" }).click();
  await tab.card("By cause").getByRole("row", { name: " 401 1 " }).waitFor();
  await tab.card("By cause").getByRole("row", { name: " 422 2 " }).getByRole("link").click();
  await tab.sees("2 messages", tab.card("Results"));
});

consoleTest("a proxy's 503 brings a notice, and figures and a search recover", async ({ tab, page, gateway }) => {
  await gateway.send("/in/results", "one");
  await gateway.awaitCount("finished", 1);
  await tab.open();
  await tab.seesTile("Error Queue", 0);
  await page.route("**/api/**", (route) => route.fulfill({ status: 503, body: "<h1>Service Unavailable</h1>" }));
  await tab.sees("What you see may be old");
  await tab.go("messages");
  await tab.sees("The answer was 503", tab.card("Results"));
  await page.unrouteAll();
  await tab.sees("1 message", tab.card("Results"));
  await page.getByText("503").first().waitFor({ state: "hidden" });

  await page.route("**/api/**", (route) => route.fulfill({ status: 503 }));
  await page.reload();
  await tab.sees("The answer was 503");
  await page.unrouteAll();
  await tab.sees("1 message", tab.card("Results"));
});

consoleTest("a restart is told of, also when no call has failed", async ({ tab, page, gateway }) => {
  // The page is shown a gateway that has been up for a day, and then the real one.
  const before = { ...(await gateway.api("status")), uptime_seconds: 86_400 };
  await page.route("**/api/status", (route) => route.fulfill({ json: { data: before } }));
  await tab.open();
  await tab.sees("up for 24 h");
  await page.unrouteAll();
  await tab.sees("The gateway has restarted");
});

consoleTest("nothing shows of a copy in a locker that the user may not read", async (given) => {
  const { tab, page, gateway, receiver } = given;
  await gateway.reload(`${routes(receiver.origin)}
[input.shared]
type = "http"
to = ["billing", "to_lab"]
[output.to_lab]
type = "router"
destination = "from_default"
[input.from_default]
type = "router"
to = "analyser"
locker = "lab"`);
  const id = await gateway.send("/in/shared", "one");
  await tab.open(`messages/${id}`);
  for (const status of [400, 503]) await tab.sees(`answered ${status}`, tab.card("Events"));
  await tab.open("", "viewer+token/0123456789=");
  for (const view of ["", "destinations", "messages", `messages/${id}`]) {
    await tab.go(view);
    await tab.sees("answered 400", page.locator("main"));
    assert.doesNotMatch(await page.locator("main").innerText(), /answered 503|\/503|analyser/, view);
  }
});

consoleTest("a reload by signal that fails is shown until one succeeds", async ({ tab, page, gateway, receiver }) => {
  await tab.open();
  gateway.configure("[input.broken]").process?.kill("SIGHUP");
  await tab
    .card("Needs attention")
    .getByRole("listitem")
    .filter({ hasText: "reload failed" })
    .getByRole("link")
    .click();
  await tab.sees(/The last reload failed.*safegate.toml:1/s);
  await gateway.reload(routes(receiver.origin));
  await page.getByText("The last reload failed").waitFor({ state: "hidden" });
});

consoleTest("routes follow a router, long names are whole, and inputs count", async (given) => {
  const { tab, page, gateway, receiver } = given;
  const example = readFileSync(new URL("../../examples/router.toml", import.meta.url), "utf8");
  const names = ["east", "west"].map((side) => `regional_laboratory_results_${side}_to_the_central_archive`);
  const long = names.map((name) => output(name, receiver.origin)).join("");
  await gateway.reload(`${example.replace(/https:\/\/\w+\.example\.com/g, receiver.origin)}\n${long}`);
  await gateway.send("/in/tickets", "one", { "X-Team": "sales" });
  await tab.open("routes");
  const graph = tab.card("From tickets");
  for (const text of [/^tickets.*1received/, /^crm/, /^helpdesk/])
    await graph.locator(".node", { hasText: text }).waitFor();
  assert.equal(await page.getByText("Not fed by any connector").count(), 0);
  for (const name of names) {
    const node = page.locator(".node", { has: page.getByText(name, { exact: true }) });
    const [box, text] = [await node.locator("rect").boundingBox(), await node.locator(".name").boundingBox()];
    assert(box && text && text.x + text.width < box.x + box.width);
  }
  await tab.go("components");
  await tab
    .card("Inputs")
    .getByRole("row", { name: /^tickets .* 1 Stop/ })
    .waitFor();
  assert(
    await page
      .getByRole("link", { name: names[0], exact: true })
      .evaluate(
        (link) => link.getBoundingClientRect().right <= (link.parentElement?.getBoundingClientRect().right ?? 0) + 1,
      ),
  );
});

consoleTest("a schedule's page shows its expression, zone and next tick", async ({ tab, gateway, receiver }) => {
  await gateway.reload(
    routes(receiver.origin) +
      `[input.leap]\ntype = "schedule"\ncron = "0 6 29 feb *"\ntimezone = "Asia/Tokyo"\nto = "done"\n` +
      `[output.done]\ntype = "sink"\n`,
  );
  await tab.open("components/leap");
  const details = tab.card("Details");
  for (const text of ["0 6 29 feb *", "Asia/Tokyo", "The last missed tick"]) await tab.sees(text, details);
  assert.match((await details.locator("time").getAttribute("datetime")) ?? "", /-02-28T21:00:00/);
});
