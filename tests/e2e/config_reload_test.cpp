// Reloading the configuration of a running gateway.
#include <csignal>

#include "e2e/routing_support.h"
#include "support/load_generator.h"

namespace safegate::test {
namespace {

using testing::HasSubstr;

const std::string kKeepTrying = "retry = { max = -1, interval = '20ms' }\n";

TEST(Reload, OnSighupTakesNewRoutesAndKeepsConnections) {
  Target target;
  Gateway gateway;
  Client client(gateway.intake());
  const Request request = {.method = "POST", .path = "/in/in"};
  EXPECT_EQ(client.exchange(request).status, 404);
  gateway.write_config(route_to(target.url()));
  gateway.signal(SIGHUP);
  ASSERT_TRUE(eventually([&] { return client.exchange(request).status == 204; }));
  target.await(1);
}

TEST(Reload, OfABadFileChangesNothing) {
  Target before, after;
  Gateway gateway({.config = route_to(before.url())});
  gateway.write_config(route_to(after.url(), "on_failure = 'mian'\nretyr = 1"));
  const Response answer = gateway.admin("/api/reload", "POST");
  EXPECT_EQ(answer.status, 400);
  EXPECT_EQ(Json::parse(answer.body).at("error").at("messages").size(), 2U);
  EXPECT_THAT(answer.body, HasSubstr("safegate.toml:7: output.main.on_failure"));

  gateway.write_config("[output.main");
  gateway.signal(SIGHUP);
  ASSERT_TRUE(eventually([&] { return gateway.logged("not valid TOML"); }));
  gateway.await_state(gateway.post("/in/in"), "finished");
  EXPECT_EQ(before.count(), 1U);
}

TEST(Reload, WaitingMessagesUseTheNewSettings) {
  Target wrong(answer(200), {.up = false}), right;
  Gateway gateway({.config = route_to(wrong.url(), kKeepTrying)});
  const std::string id = gateway.post("/in/in");
  gateway.await_events(id, "attempt");
  reload_with(gateway, route_to(right.url(), kKeepTrying));
  EXPECT_EQ(right.first().id(), id);
}

TEST(Reload, MessagesThatWaitForARemovedOutputGoToTheErrorQueue) {
  Target down(answer(200), {.up = false}), other;
  Gateway gateway({.config = route_to(down.url(), "retry = { interval = '1h' }")});
  const std::string retrying = gateway.post("/in/in");
  gateway.await_events(retrying, "attempt");
  gateway.api("/api/components/main/stop", "POST");
  const std::string queued = gateway.post("/in/in");
  reload_with(gateway, input_to("'other'") + http_output("other", other.url()));
  for (const std::string& id : {retrying, queued}) {
    EXPECT_EQ(gateway.await_error(id), "route.no_match");
    EXPECT_THAT(gateway.property(id, "ErrorDetail"), HasSubstr("main"));
  }
  EXPECT_EQ(gateway.admin("/api/components/main").status, 404);
  gateway.api("/api/messages/" + queued + "/redirect", "POST", R"({"to": "other"})");
  EXPECT_EQ(other.first().id(), queued);
}

TEST(Reload, SoDoThoseOfAnOutputThatWasRemovedDuringAStop) {
  Target down(answer(200), {.up = false});
  Gateway gateway({.config = route_to(down.url(), "ordered = true\nretry = { interval = '1h' }")});
  const std::vector<std::string> ids = {gateway.post("/in/in"), gateway.post("/in/in"), gateway.post("/in/in")};
  gateway.await_events(ids[0], "attempt");
  gateway.options.config = "";
  gateway.restart();
  for (const std::string& id : ids) EXPECT_EQ(gateway.await_error(id), "route.no_match");
}

TEST(Reload, AnAttemptInFlightOutlivesItsOutput) {
  Target target;
  target.hold();
  Gateway gateway({.config = route_to(target.url())});
  const std::string id = gateway.post("/in/in");
  target.await(1);
  reload_with(gateway, "");
  target.release();
  gateway.await_state(id, "finished");
}

TEST(Reload, ChangesTokensLimitsAndLists) {
  Target target;
  Gateway gateway({.config = "ingress.tokens = [{ file = 'token' }]\n", .files = {{"token", "old\n"}}});
  gateway.folder().write("token", "new\n");
  reload_with(gateway, "ingress = { tokens = [{ file = 'token' }], max_body = 10 }\ntargets.deny = ['127.0.0.2']\n");
  const Headers token = {{"X-SAFE-Token", "new"}};
  EXPECT_EQ(gateway.offer({.target = target.url(), .headers = {{"X-SAFE-Token", "old"}}}).status, 401);
  EXPECT_EQ(gateway.offer({.target = target.url(), .headers = token, .body = "eleven bytes"}).status, 413);
  const Target denied(answer(200), {.address = "127.0.0.2"});
  EXPECT_EQ(gateway.offer({.target = denied.url(), .headers = token}).status, 403);
  gateway.await_state(gateway.submit({.target = target.url(), .headers = token}), "finished");
}

TEST(Reload, UnderLoadLosesAndRepeatsNothing) {
  Target target;
  Gateway gateway({.config = route_to(target.url("/0"))});
  AcknowledgedBodies acknowledged_bodies;
  LoadGenerator load(gateway.intake(), {.method = "POST", .path = "/in/in"});
  for (size_t round = 1; round <= 8; ++round) {
    load.await(load.acknowledged() + 40);
    reload_with(gateway, route_to(target.url("/" + std::to_string(round)), round % 2 ? "ordered = true" : ""));
  }
  load.finish(acknowledged_bodies);
  target.await(acknowledged_bodies.size());
  gateway.await_count("pending", 0);
  EXPECT_EQ(load.refused(), 0U);
  EXPECT_EQ(undelivered(acknowledged_bodies, target), 0U);
  EXPECT_EQ(target.count(), acknowledged_bodies.size());
}

}  // namespace
}  // namespace safegate::test
