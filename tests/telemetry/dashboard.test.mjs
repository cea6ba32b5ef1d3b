import assert from "node:assert/strict";
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { Gateway, Receiver, TIMEOUT_MS, until } from "../console/gateway.mjs";

/**
 * @typedef {{ expr: string, legendFormat?: string }} Target
 * @typedef {{ panels: { targets?: Target[] }[], templating: { list: { definition?: string }[] } }} Dashboard
 * @typedef {{ metric: Record<string, string>, value: [number, string] }} Series
 */

/** @type {unknown} */
const parsed = JSON.parse(readFileSync(new URL("../../examples/grafana/dashboard.json", import.meta.url), "utf8"));
const { panels, templating } = /** @type {Dashboard} */ (parsed);

/**
 * Starts a Prometheus that scrapes the gateway, and returns a function that runs a query on it.
 * @param {import("node:test").TestContext} t
 * @param {Gateway} gateway
 */
async function startPrometheus(t, gateway) {
  const job = { job_name: "safegate", static_configs: [{ targets: [new URL(gateway.admin).host] }] };
  const global = { scrape_interval: "250ms" };
  writeFileSync(join(gateway.folder, "prometheus.yml"), JSON.stringify({ global, scrape_configs: [job] }));
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=series", "--web.listen-address=127.0.0.1:0"];
  const child = spawn("prometheus", [...flags, "--scrape.discovery-reload-interval=50ms"], { cwd: gateway.folder });
  const closed = once(child, "close");
  t.after(async () => {
    child.kill("SIGKILL");
    await closed.finally(() => gateway.remove());
  });
  let log = "";
  child.stderr.on("data", (text) => (log += String(text)));
  const address = () => /msg="Listening on".* address=(\S+)\s/.exec(log)?.[1];
  await until(() => (address() && log.includes("ready to receive")) || child.exitCode !== null);
  const origin = `http://${address() ?? assert.fail(log)}`;
  return async (/** @type {string} */ query) => {
    const response = await fetch(`${origin}/api/v1/query?query=${encodeURIComponent(query)}`);
    assert(response.ok, `${query}: ${await response.clone().text()}`);
    /** @type {unknown} */
    const answer = await response.json();
    return /** @type {{ data: { result: Series[] } }} */ (answer).data.result;
  };
}

test("every query of the Grafana dashboard gets data, with the labels that it shows", async (t) => {
  const receiver = await new Receiver().start();
  t.after(() => receiver.stop());
  const gateway = new Gateway().configure(`
    [sender.shop]
    token = "the-token-of-the-shop"
    inputs = ["orders"]
    [input.orders]
    type = "http"
    to = "billing"
    [output.billing]
    type = "http"
    url = "${receiver.origin}"`);
  const query = await startPrometheus(t, await gateway.start());

  const targets = panels.flatMap((panel) => panel.targets ?? []);
  for (const { definition } of templating.list) {
    if (!definition) continue;
    const [, expr, label] = /^label_values\((.+), (\w+)\)$/.exec(definition) ?? assert.fail(definition);
    targets.push({ expr, legendFormat: `{{${label}}}` });
  }
  assert(targets.length > 20);

  // A rate needs two scrapes, and a quantile needs traffic between them.
  const limit = Date.now() + TIMEOUT_MS;
  for (const { expr, legendFormat = "" } of targets) {
    const filled = expr
      .replaceAll("$job", "safegate")
      .replaceAll("$instance", ".*")
      .replaceAll("$__rate_interval", "1m");
    const labels = [...legendFormat.matchAll(/{{(\w+)}}/g)].map((match) => match[1]);
    await until(async () => {
      const series = await query(filled);
      const isShown = (/** @type {Series} */ { metric, value }) =>
        Number.isFinite(Number(value[1])) && labels.every((label) => label in metric);
      if (series.length > 0 && series.every(isShown)) return true;
      assert(Date.now() < limit, `${filled} gives ${JSON.stringify(series)}`);
      await gateway.send("/in/orders", "an order", { "X-SAFE-Token": "the-token-of-the-shop" });
    });
  }
  await gateway.stop();
});

test("the dashboard counts what waits once for a cluster, and adds up independent gateways", () => {
  const gateways = ["cluster", "cluster", "independent", "independent"].map(
    (job, number) => `job="${job}", instance="${String(number)}"`,
  );
  const gauges = [
    ["safegate_messages", 'state="pending"', "{}"],
    ["safegate_messages", 'state="error"', "{}"],
    ["safegate_component_queued", 'component="billing"', '{component="billing"}'],
    ["safegate_sender_stored_bytes", 'sender="shop"', '{sender="shop"}'],
  ];
  const series = gauges.flatMap(([name, label]) => gateways.map((gateway) => `${name}{${gateway}, ${label}}`));
  series.push(...gateways.slice(0, 2).map((gateway) => `safegate_leader{${gateway}}`));
  const queries = panels.flatMap((panel) => panel.targets ?? []).map(({ expr }) => expr);
  const checks = gauges.map(([name, label, labels]) => ({
    expr: queries
      .find((expr) => expr.includes(`${name}{`) && (labels !== "{}" || expr.includes(label)))
      ?.replaceAll(/\$job|\$instance/g, ".*"),
    eval_time: "0m",
    exp_samples: [{ labels, value: 15 }],
  }));
  const inputs = series.map((each) => ({ series: each, values: "5" }));
  const tests = [{ interval: "1m", input_series: inputs, promql_expr_test: checks }];
  const folder = mkdtempSync(join(tmpdir(), "safegate-dashboard-"));
  writeFileSync(join(folder, "test.yml"), JSON.stringify({ tests }));
  const result = spawnSync("promtool", ["test", "rules", "test.yml"], { cwd: folder, encoding: "utf8" });
  rmSync(folder, { recursive: true });
  assert.equal(result.status, 0, result.stdout + result.stderr);
});
