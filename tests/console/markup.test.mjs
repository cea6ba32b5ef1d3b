import assert from "node:assert/strict";
import { consoleTest } from "./fixture.mjs";

const HTML = `"'><b id=planted>bold</b><img id=planted src=x>`;

consoleTest("HTML in bodies, headers, names and addresses stays text", async ({ tab, page, gateway }) => {
  const ids = [];
  for (const body of [HTML, JSON.stringify({ [HTML.slice(1)]: 1 }), `MSH|^~\\&|${HTML}\r${HTML}|x`]) {
    ids.push(await gateway.send("/in/orders", body, { "X-Note": HTML, "Content-Type": "text/html" }));
  }
  await gateway.awaitCount("error", 3);
  await gateway.api(`messages/${ids[0]}/edit`, "POST", { properties: { [`name ${HTML}`]: "value" } });
  const encoded = encodeURIComponent(HTML);
  await gateway.api(`transientstate/key${encoded}`, "PUT", { value: `value ${HTML}` });

  /** @param {import("playwright-core").Locator} place */
  const showsAsText = async (place, prefix = "") => {
    await tab.sees(prefix ? prefix + HTML : HTML.slice(1), place);
    assert.equal(await page.locator("#planted").count(), 0);
  };
  await tab.open();
  for (const id of [...ids].reverse()) {
    await tab.go(`messages/${id}`);
    await tab.sees(id);
    await showsAsText(tab.card("Body"));
  }
  await showsAsText(tab.card("Properties"), "http:header:x-note");
  await showsAsText(tab.card("Properties"), "name ");
  await showsAsText(tab.card("Events"), "name ");
  await tab.press("Edit");
  assert.equal(await page.getByRole("textbox", { name: "Body" }).inputValue(), HTML);

  await tab.go("state");
  await showsAsText(tab.card("Keys"), "key");
  await showsAsText(tab.card("Keys"), "value ");
  await tab.go(`errors?text=${encoded}`);
  await tab.press("Reprocess");
  await showsAsText(page.getByRole("dialog"));
  for (const view of ["messages", "components"]) {
    await tab.go(`${view}/${view}${encoded}`);
    await showsAsText(page.locator("main"), view);
  }
});
