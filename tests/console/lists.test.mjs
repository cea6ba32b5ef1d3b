// Lists can be searched, keep their place, and hold still under the pointer.
import assert from "node:assert/strict";
import { consoleTest } from "./fixture.mjs";
import { until } from "./gateway.mjs";

/**
 * A paused destination is listed, and nothing is sent to it.
 * @param {import("./gateway.mjs").Gateway} gateway
 * @param {number} port
 */
const pause = (gateway, port) => gateway.api("destinations/pause", "POST", { destination: `http://127.0.0.1:${port}` });

consoleTest("a destination is found by part of its name, and a cut list says so", async ({ tab, page, gateway }) => {
  await Promise.all(Array.from({ length: 105 }, (_, index) => pause(gateway, 1000 + index)));
  await tab.open("destinations");
  await tab.sees("More destinations follow");
  await page.getByRole("link", { name: "Next page" }).click();
  await tab.sees(":1104");
  await page.getByLabel("Name contains").fill(" 1042 ");
  await until(async () => (await tab.rows("Origins").count()) === 1);
  await page.reload();
  await tab.sees("http://127.0.0.1:1042", tab.rows("Origins"));
  assert.equal(await tab.rows("Origins").count(), 1);
});

consoleTest("the row under the pointer stays there, whatever comes above it", async ({ tab, page, gateway }) => {
  await pause(gateway, 5000);
  await tab.open();
  for (const [view, card, port] of /** @type {const} */ ([
    ["destinations", "Origins", 4000],
    ["", "Destinations in trouble", 3000],
  ])) {
    await tab.go(view);
    const button = tab.rows(card).filter({ hasText: ":5000" }).getByRole("button");
    await button.hover();
    const place = await button.boundingBox();
    await pause(gateway, port);
    await tab.sees(`:${port}`, tab.rows(card).last());
    if (view === "") await tab.sees(`:${port}`, tab.card("Needs attention"));
    assert(Math.abs(((await button.boundingBox())?.y ?? NaN) - (place?.y ?? NaN)) <= 1);
    await page.mouse.move(1, 1);
    await tab.sees(`:${port}`, tab.rows(card).first());
  }

  await tab.go("destinations?troubled=true");
  await tab.rows("Origins").first().getByRole("button").click();
  await tab.sees(":3000", page.locator("tr.gone"));
  assert.equal(await tab.rows("Origins").count(), 3);
});

consoleTest("Back and a reload return to the same row, past newer ones", async ({ tab, page, gateway }) => {
  /** @type {(name: string, length: number) => Promise<unknown>} */
  const sendMany = (name, length) => Promise.all(Array.from({ length }, () => gateway.send("/in/orders", name)));
  await sendMany("old", 130);
  await gateway.awaitCount("error", 130);
  await tab.open("errors");
  await tab.press("Show more");
  await tab.sees("The newest 100");
  await tab.press("Show more");
  const id = await tab.rows().nth(120).locator("a.id").innerText();
  const link = page.getByRole("link", { name: id });
  await link.scrollIntoViewIfNeeded();
  const top = (await link.boundingBox())?.y ?? NaN;
  const isInPlace = async () => Math.abs(((await link.boundingBox())?.y ?? NaN) - top) <= 2;
  await link.click();
  await tab.card("Events").waitFor();
  await page.goBack();
  await until(isInPlace);
  await link.click();
  await tab.card("Events").waitFor();
  await sendMany("new", 40);
  await gateway.awaitCount("error", 170);
  await page.goBack();
  await until(isInPlace);
  await tab.sees("170 messages", tab.card("Results"));
  await page.reload();
  await until(isInPlace);
});

consoleTest("a flow is paused and resumed, and leads to its messages", async ({ tab, page, gateway, receiver }) => {
  const flow = "<b>a&b</b> 7";
  const headers = {
    "X-SAFE-Target-URI": receiver.origin,
    "X-SAFE-Accept-Regex": "^2",
    "X-SAFE-Delay": "1h",
  };
  const id = await gateway.send("/http-safe/in", "x", { ...headers, "X-SAFE-Flow": flow });
  const other = await gateway.send("/http-safe/in", "x", { ...headers, "X-SAFE-Flow": "other" });
  await tab.open("flows");
  const row = tab.rows("Flows by sender").filter({ hasText: flow });
  await tab.press("Pause", row);
  await tab.sees("paused", row);
  await tab.go("");
  await page.getByRole("link", { name: "1 flow is paused." }).click();
  await tab.sees(flow, row);
  assert.equal(await tab.rows("Flows by sender").count(), 1);
  await tab.go("flows");
  await tab.press("Resume", row);
  await tab.sees("healthy", row);
  await row.getByRole("link", { name: flow }).click();
  await tab.sees(id);
  assert.equal(await page.getByText(other).count(), 0);
});
