// Alerts, from the condition that raises one to the output that sends it.
#include <filesystem>

#include "api_support.h"
#include "support/paths.h"

namespace safegate::test::api {
namespace {

std::string alert_line(const Json& alert) {
  const std::string component = alert.at("component").is_null() ? "-" : alert.at("component");
  return alert.at("name").get<std::string>() + " " + component + " " + alert.at("level").get<std::string>() + " " +
         alert.at("state").get<std::string>();
}

Ids alerts_listed(const Gateway& gateway) {
  Ids lines;
  for (const Json& alert : gateway.api("/api/alerts")) lines.push_back(alert_line(alert));
  return lines;
}

void await_alerts(const Gateway& gateway, const Ids& wanted) {
  if (eventually([&] { return alerts_listed(gateway) == wanted; })) return;
  require(false, "the alerts are " + gateway.api("/api/alerts").dump());
}

Ids alerts_received(const Target& pager, size_t count) {
  Ids lines;
  for (const Request& request : pager.await(count)) lines.push_back(alert_line(Json::parse(request.body)));
  return lines;
}

// Stops and starts an output, and so shows that the gateway has checked for alerts twice more and found no other.
void expect_no_alert_but(const Gateway& gateway, Ids others) {
  gateway.api("/api/components/callback/stop", "POST");
  others.push_back("stopped callback warning raised");
  await_alerts(gateway, others);
  gateway.api("/api/components/callback/start", "POST");
  others.pop_back();
  await_alerts(gateway, others);
}

std::string retrying_output(const std::string& name, const Target& target, const std::string& more = "") {
  return "[output." + name + "]\ntype = 'http'\nurl = '" + target.url() +
         "'\nretry = { max = -1, interval = '20ms' }\n" + more + "\n";
}

TEST(Alerts, AFailedQueueIsRaisedOnceAndClearedOnceOverARestart) {
  Target primary(answer(500)), standby(answer(503)), pager;
  Gateway gateway(
      {.config = "alerts.to = 'pager'\n" + orders_to("'main'") +
                 http_output("main", primary, "on_failure = 'standby'\nalerts.failed_queue = { warning = '50ms' }") +
                 retrying_output("standby", standby) +
                 http_output("pager", pager, "headers = { X-Text = '${alert:level}: ${alert:text}' }")});
  post_orders(gateway, 3);
  await_alerts(gateway, {"failed_queue main warning raised"});
  EXPECT_THAT(pager.first().header("X-Text"), HasSubstr("warning: The Failed Queue of main has not been empty"));
  EXPECT_EQ(pager.first().header("Content-Type"), "application/json");
  EXPECT_EQ(Json::parse(pager.first().body).at("since"), gateway.api("/api/alerts").at(0).at("since"));
  EXPECT_THAT(gateway.admin("/metrics").body,
              HasSubstr(R"(safegate_alert{name="failed_queue",component="main",level="warning"} 1)"));
  EXPECT_TRUE(gateway.logged("alert failed_queue raised"));

  gateway.restart();
  EXPECT_THAT(alerts_listed(gateway), ElementsAre("failed_queue main warning raised"));
  standby.behave(answer(200));
  await_alerts(gateway, {});
  EXPECT_THAT(alerts_received(pager, 2),
              ElementsAre("failed_queue main warning raised", "failed_queue main warning cleared"));
  EXPECT_THAT(gateway.admin("/metrics").body, HasSubstr(R"(safegate_alerts{level="warning"} 0)"));
}

TEST(Alerts, TheFileOfAnEarlierReleaseIsTakenOver) {
  Target pager;
  Gateway gateway({.config = "alerts.to = 'pager'\n" + http_output("pager", pager, "ordered = true")});
  gateway.stop();
  const std::string alert = R"({"name": "stopped", "component": "forward", "level": "alarm", "state": "raised",
                                "since": "2026-01-31T09:30:00.250Z", "text": "It is stopped."})";
  write_file(gateway.data("alerts"), R"({"raised": [)" + alert + R"(], "unsent": [)" + alert + "]}");
  gateway.start();
  EXPECT_THAT(alerts_received(pager, 2), ElementsAre("stopped forward alarm raised", "stopped forward alarm cleared"));
  EXPECT_FALSE(std::filesystem::exists(gateway.data("alerts")));
}

TEST(Alerts, AMessageThatAnOrderedOutputRejectsIsOneAlert) {
  Target books([](Exchange&exchange) { exchange.reply(exchange.request.body == "bad" ? 503 : 200); }), pager;
  Gateway gateway({.config = "alerts.to = 'pager'\n" + orders_to("'books'") + http_output("pager", pager) +
                             "[output.books]\ntype = 'http'\nordered = true\nurl = '" + books.url() +
                             "'\nretry = { max = 20, interval = '10ms' }\n"});
  const std::string bad = gateway.post("/in/orders", "bad");
  gateway.await_state(gateway.post("/in/orders", "good"), "finished");
  await_alerts(gateway, {"error_queue books warning raised"});
  act(gateway, bad, "cancel");
  EXPECT_THAT(alerts_received(pager, 2),
              ElementsAre("error_queue books warning raised", "error_queue books warning cleared"));
}

TEST(Alerts, RetriesMakeAnOldBacklogAndADelayDoesNot) {
  Target down(answer(503));
  Gateway gateway({.config = "alerts.backlog = { warning = false, alarm = '50ms' }\n" + orders_to("'later'") +
                             http_output("later", down, "ordered = true")});
  gateway.post("/in/orders", "x", {{"X-SAFE-Delay", "1h"}});
  gateway.post("/in/orders", "x", {{"X-SAFE-Delay", "1h"}, {"X-SAFE-Order-Key", "k"}});
  const std::string id = gateway.submit({.target = down.url(), .retries = 1, .interval = "1h"});
  await_alerts(gateway, {"backlog forward alarm raised"});
  act(gateway, id, "cancel");
  await_alerts(gateway, {});
}

TEST(Alerts, OneThatCannotBeSentRaisesNoOther) {
  Target refusing(answer(500));
  Gateway gateway(
      {.config =
           "[alerts]\nto = ['fails', 'falls_back', 'stops']\nbacklog.warning = '0s'\nfailed_queue.warning = '0s'\n" +
           http_output("fails", refusing) + http_output("falls_back", refusing, "on_failure = 'retries'") +
           retrying_output("retries", refusing) + http_output("stops", refusing, "retries_exceeded = 'stop'")});
  gateway.api("/api/components/forward/stop", "POST");
  await_component(gateway, "fails", "errors", 1);
  await_component(gateway, "falls_back", "failed_queue", 1);
  await_component(gateway, "stops", "state", "stopped");
  expect_no_alert_but(gateway, {"stopped forward warning raised"});
}

TEST(Alerts, FullStorageIsSentOnceThereIsRoom) {
  Target down(answer(200), {.up = false}), pager;
  Gateway gateway({.config = "alerts.to = [{ if = { 'alert:level' = 'alarm' }, to = 'pager' }, { to = 'bin' }]\n"
                             "storage.max_size = '4MiB'\n[output.bin]\ntype = 'sink'\n" +
                             http_output("pager", pager)});
  const Submission large{.target = down.url(), .retries = 1, .interval = "1h", .body = std::string(100'000, 'x')};
  ASSERT_TRUE(eventually([&] { return gateway.offer(large).status == 503; }));
  await_alerts(gateway, {"storage - alarm raised"});
  gateway.api("/api/jobs", "POST", R"({"action": "cancel", "filter": {"output": "forward"}})");
  EXPECT_THAT(alerts_received(pager, 2), ElementsAre("storage - alarm raised", "storage - alarm cleared"));
}

TEST(Alerts, AUserSeesThoseOfTheirLockers) {
  Gateway gateway({.config = "[output.lab_bin]\ntype = 'sink'\nlocker = 'lab'\n"
                             "[user.lab]\ntoken = 'lab-token'\nrights = { lab = ['control'] }\n"});
  for (const std::string name : {"forward", "lab_bin"}) gateway.api("/api/components/" + name + "/stop", "POST");
  await_alerts(gateway, {"stopped forward warning raised", "stopped lab_bin warning raised"});
  gateway.options.admin_token = "lab-token";
  EXPECT_THAT(alerts_listed(gateway), ElementsAre("stopped lab_bin warning raised"));
}

TEST(Alerts, ThePrometheusRulesPassTheirTestsAndNameRealMetrics) {
  const std::string folder = std::string(paths.source) + "/examples/prometheus";
  Gateway gateway;
  const std::string metrics = gateway.admin("/metrics").body, rules = read_file(folder + "/rules.yml");
  size_t names = 0;
  for (size_t at = 0; (at = rules.find("safegate_", at)) != rules.npos; ++at, ++names) {
    std::string name = rules.substr(at, rules.find_first_not_of("abcdefghijklmnopqrstuvwxyz_", at) - at);
    if (name.ends_with("_bucket")) name.resize(name.rfind('_'));
    // Only a node of a cluster has this one, and the suite's run on a cluster checks it.
    if (name == "safegate_leader" && gateway.api("/api/status").at("node").is_null()) continue;
    EXPECT_THAT(metrics, HasSubstr("# TYPE " + name + " "));
  }
  EXPECT_GT(names, 0U);

  if (run({.arguments = {"promtool", "--version"}}).exit_code != 0)
    GTEST_SKIP() << missing_prerequisite("promtool is not installed");
  const ProcessResult checked = run({.arguments = {"promtool", "check", "rules", "rules.yml"}, .folder = folder});
  EXPECT_EQ(checked.exit_code, 0) << checked.output;
  const ProcessResult tested = run({.arguments = {"promtool", "test", "rules", "rules_test.yml"}, .folder = folder});
  EXPECT_EQ(tested.exit_code, 0) << tested.output;
}

}  // namespace
}  // namespace safegate::test::api
