import assert from "node:assert/strict";
import { consoleTest } from "./fixture.mjs";

consoleTest(
  "transient state is added, edited and cleared by locker, and never overwritten unseen",
  async ({ tab, page, gateway }) => {
    await gateway.api("transientstate/other", "PUT", { value: "in default" });
    await tab.open("state");
    await tab.sees("in default");
    await page.getByLabel("Locker").selectOption("lab");
    await tab.sees("No key matches");

    const dialog = page.getByRole("dialog");
    await tab.press("Add a key");
    await dialog.getByLabel("Key").fill("lab/host?");
    await dialog.getByLabel("Value").fill("first");
    await dialog.getByLabel("Expires").fill("2099-01-01T05:30");
    await tab.confirm("Save");
    const address = "transientstate/lab%2Fhost%3F";
    const added = await gateway.api(address);
    assert.match(JSON.stringify(added), /"first".*"2099-01-01T00:00:00.*"name":"lab"/);

    await tab.press("Edit");
    await dialog.getByLabel("Value").fill("second");
    await tab.confirm("Save");
    assert.deepEqual(await gateway.api(address), { ...added, value: "second" });

    await tab.press("Edit");
    await dialog.getByLabel("Value").fill("stale");
    await gateway.api(address, "PUT", { lockerId: "lab", value: "a colleague's" });
    await tab.press("Save");
    await tab.sees("has changed since you opened it");
    await tab.confirm("Close");
    await tab.sees("a colleague's");

    await tab.press("Clear");
    await tab.confirm("Clear");
    await tab.sees("No key matches");
    assert.equal((await gateway.api("transientstate")).length, 1);
  },
);
