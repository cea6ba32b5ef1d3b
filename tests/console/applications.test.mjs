import assert from "node:assert/strict";
import { consoleTest } from "./fixture.mjs";
import { Vendor, withWebhooks } from "./webhooks.mjs";

consoleTest(
  "a reader of the input's locker finds an application, and its endpoints' messages and flows",
  async ({ tab, page, gateway, receiver }) => {
    const vendor = await new Vendor(gateway).start("<b id=planted>Acme</b>");
    await vendor.call("app", { name: "Another customer" });
    const url = `${receiver.origin.replace("//", "//me:hush@")}/500`;
    const endpoint = await vendor.addEndpoint(url, { headers: { "X-Team": "hush" } });
    const message = await vendor.send();
    await gateway.awaitCount("error", 1);

    await tab.open("", "reader");
    await page.getByRole("link", { name: "Applications" }).click();
    await tab.sees("Another customer");
    await page.getByLabel("Id or uid").fill("acme");
    await page.getByText("Another customer").waitFor({ state: "hidden" });
    await page.getByRole("link", { name: "<b id=planted>Acme</b>" }).click();
    await tab.sees("http://***@127.0.0.1", tab.card("Endpoints"));
    await tab.sees("X-Team");
    assert.doesNotMatch(await page.locator("main").innerText(), /hush|whsec/);

    await tab.card("Endpoints").getByRole("link", { name: "Messages" }).click();
    await tab.sees(message.replace("msg_", "safe-"), tab.card("Results"));
    await page.goBack();
    await tab.card("Endpoints").getByRole("link", { name: "Flow" }).click();
    assert.equal(await page.getByLabel("Name contains").inputValue(), endpoint);
    await tab.go("routes");
    await tab.sees("on_event", tab.card("Connectors"));

    await tab.open("components", "outsider");
    await tab.sees("Sign out outsider");
    await tab.sees("hooks-endpoints");
    assert.equal(await page.getByRole("link", { name: "Applications" }).count(), 0);
    await tab.go("applications/acme");
    await tab.sees("There is no application");
  },
  withWebhooks,
);

consoleTest("a gateway without a webhooks input has no Applications in its menu", async ({ tab, page }) => {
  await tab.open("components");
  await tab.sees("billing");
  assert.equal(await page.getByRole("link", { name: "Applications" }).count(), 0);
});
