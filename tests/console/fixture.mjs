// Gives each test a gateway and a browser tab of its own.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launchBrowser } from "./browser.mjs";
import { Gateway, Receiver, TIMEOUT_MS, until } from "./gateway.mjs";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {import("playwright-core").Locator} Locator */

/**
 * @param {string} origin
 * @param {string[]} rights The viewer's in the default locker.
 * @param {string[]} [labRights]
 */
export const routes = (origin, rights = ["read_messages"], labRights) => `
[input.orders]
type = "http"
to = "billing"
[output.billing]
type = "http"
url = "${origin}/400"

[input.results]
type = "http"
to = "primary"
[output.primary]
type = "http"
url = "${origin}/422"
on_failure = [{ if = { ResponseCode = "^5" }, to = "primary" }, { to = "standby" }]
[output.standby]
type = "http"
url = "${origin}/standby"

[input.both]
type = "http"
to = ["left", "right"]
[output.left]
type = "http"
url = "${origin}/401"
ordered = true
[output.right]
type = "http"
url = "${origin}/422"

[input.assays]
type = "http"
to = "analyser"
locker = "lab"
[output.analyser]
type = "http"
url = "${origin}/503"
retry = { max = 5, interval = "1h" }
locker = "lab"

[user.viewer]
token = "viewer+token/0123456789="
rights = { default = ${JSON.stringify(rights)}${labRights ? `, lab = ${JSON.stringify(labRights)}` : ""} }
`;

const browser = await launchBrowser();
after(() => browser.close());

export class Tab {
  /**
   * @param {Page} page
   * @param {Gateway} gateway
   */
  constructor(page, gateway) {
    this.page = page;
    this.gateway = gateway;
  }

  /** Signs in by a link, and goes to the view. */
  async open(view = "", token = this.gateway.token) {
    await this.page.goto(`${this.gateway.admin}/#token=${token}`);
    await this.page.waitForURL(({ hash }) => !hash.startsWith("#token"));
    await this.page.getByRole("navigation").waitFor();
    await this.go(view);
  }

  /**
   * Waits until the page has followed, since the view before may show the same words.
   * @param {string} view
   */
  async go(view) {
    const hash = `#/${view}`;
    if (new URL(this.page.url()).hash === hash) return;
    await this.page.evaluate(
      (next) =>
        new Promise((resolve) => {
          addEventListener("hashchange", () => resolve(undefined), { once: true });
          location.hash = next;
        }),
      hash,
    );
  }

  /** @param {string} name */
  card(name) {
    return this.page.getByRole("region", { name, exact: true });
  }

  rows(card = "Results") {
    return this.card(card).locator("tbody tr");
  }

  /**
   * The results of a search do not change by themselves.
   * @param {string} text
   */
  seesAfterRefresh(text) {
    return until(async () => {
      await this.press("Refresh");
      await this.card("Results").locator("[aria-busy=false]").waitFor();
      return this.card("Results").getByText(text).isVisible();
    });
  }

  /**
   * @param {string} name
   * @param {Page | Locator} within
   */
  press(name, within = this.page) {
    return within.getByRole("button", { name, exact: true }).click();
  }

  /** @param {string} name */
  async confirm(name) {
    await this.press(name, this.page.getByRole("dialog"));
    await this.page.getByRole("dialog").waitFor({ state: "hidden" });
  }

  /**
   * @param {string | RegExp} text
   * @param {Page | Locator} within
   */
  sees(text, within = this.page) {
    return within.getByText(text).first().waitFor();
  }

  /**
   * @param {string} label
   * @param {number} value
   */
  seesTile(label, value) {
    return this.page.locator(".tile", { hasText: new RegExp(`^${label}${value}\\D`) }).waitFor();
  }
}

/**
 * A test also fails if the page throws, breaks its Content-Security-Policy, or asks anyone but the gateway.
 * @param {string} name
 * @param {(given: { tab: Tab, page: Page, gateway: Gateway, receiver: Receiver }) => Promise<void>} run
 * @param {(origin: string) => string} [configuration] It is given the receiver's origin.
 */
export function consoleTest(name, run, configuration = routes) {
  test(name, async (report) => {
    const receiver = await new Receiver().start();
    const gateway = new Gateway().configure(configuration(receiver.origin));
    const context = await browser.newContext({ timezoneId: "Asia/Kolkata" });
    context.setDefaultTimeout(TIMEOUT_MS);
    /** @type {string[]} */
    const faults = [];
    context.on("weberror", (error) => faults.push(String(error.error().stack)));
    context.on("console", (line) => {
      if (line.type() === "error" && !line.text().startsWith("Failed to load resource")) faults.push(line.text());
    });
    context.on("request", (request) => {
      if (![gateway.admin, gateway.intake].some((origin) => request.url().includes(origin))) faults.push(request.url());
    });
    try {
      await gateway.start();
      const page = await context.newPage();
      await run({ tab: new Tab(page, gateway), page, gateway, receiver });
    } finally {
      await context.close();
      await gateway.remove();
      receiver.stop();
      for (const fault of faults) report.diagnostic(fault);
    }
    assert.deepEqual(faults, []);
  });
}
