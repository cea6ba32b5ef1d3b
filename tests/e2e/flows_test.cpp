// What the scheduler keeps apart for each flow: limits, breakers and order keys.
#include "e2e/flow_support.h"
#include "support/markers.h"

namespace safegate::test {
namespace {

Submission limited_to(const Target& target, const Header& limit) {
  return {.target = target.url(), .headers = owned_by("", "limited", {limit, kOutlastsTheTest})};
}

Header flow_concurrency(int attempts) { return {"X-SAFE-Flow-Concurrency", std::to_string(attempts)}; }
Header flow_rate(const std::string& rate) { return {"X-SAFE-Flow-Rate", rate}; }

// Waits for that many requests, and returns how many have come once the gateway has had its chance to send more.
size_t count_after_awaiting(const Gateway& gateway, const Target& target, size_t count) {
  target.await(count);
  await_markers(gateway, {.target = target.url()}, 200ms);
  return target.count();
}

TEST(FlowLimits, ConcurrencyHoldsOverAllShardsAndAfterAKill) {
  Target target;
  target.hold();
  Gateway gateway({.shards = 3});
  gateway.submit_many(30, limited_to(target, flow_concurrency(2)));
  EXPECT_EQ(count_after_awaiting(gateway, target, 2), 2U);
  gateway.crash_and_restart();
  EXPECT_EQ(count_after_awaiting(gateway, target, 4), 4U);
  target.release();
  gateway.await_count("pending", 0);
  EXPECT_EQ(target.count(), 32U);
}

TEST(FlowLimits, ConcurrencyHoldsOverAllDestinations) {
  Target first, second;
  first.hold();
  Gateway gateway;
  gateway.submit(limited_to(first, flow_concurrency(1)));
  first.await(1);
  gateway.submit_many(5, limited_to(second, flow_concurrency(1)));
  EXPECT_EQ(count_after_awaiting(gateway, second, 0), 0U);
  first.release();
  second.await(5);
  EXPECT_EQ(second.peak_in_flight(), 1U);
}

TEST(FlowLimits, RateHoldsOverAllShardsAndAfterAKill) {
  Target target;
  Gateway gateway({.shards = 3});
  gateway.submit_many(30, limited_to(target, flow_rate("1/h")));
  EXPECT_EQ(count_after_awaiting(gateway, target, 1), 1U);
  // A new process does not know when the last attempt started, so it may make one at once.
  gateway.crash_and_restart();
  EXPECT_LE(count_after_awaiting(gateway, target, 1), 2U);
}

TEST(FlowLimits, ANewerConcurrencyReplacesAnOlderOne) {
  Target target;
  target.hold();
  Gateway gateway({.shards = 3});
  gateway.submit_many(30, limited_to(target, flow_concurrency(1)));
  target.await(1);
  gateway.submit(limited_to(target, flow_concurrency(4)));
  EXPECT_EQ(count_after_awaiting(gateway, target, 4), 4U);
}

TEST(FlowLimits, TheNewestConcurrencyStillHoldsAfterAKill) {
  Target target;
  target.hold();
  Gateway gateway({.shards = 3});
  gateway.submit_many(30, limited_to(target, flow_concurrency(4)));
  target.await(4);
  gateway.submit(limited_to(target, flow_concurrency(1)));
  gateway.crash_and_restart();
  EXPECT_EQ(count_after_awaiting(gateway, target, 5), 5U);
}

TEST(FlowLimits, ANewerRateReplacesAnOlderOne) {
  Target target;
  Gateway gateway({.shards = 3});
  gateway.submit_many(30, limited_to(target, flow_rate("1/h")));
  target.await(1);
  gateway.submit(limited_to(target, flow_rate("1000/s")));
  gateway.await_count("finished", 31);
}

TEST(FlowLimits, DoNotApplyToCallbacks) {
  Target target, caller;
  caller.hold();
  Gateway gateway;
  gateway.submit_many(
      3, {.target = target.url(), .callback = caller.url(), .headers = owned_by("", "narrow", {flow_concurrency(1)})});
  gateway.submit(
      {.target = target.url(), .callback = caller.url(), .headers = owned_by("", "slow", {flow_rate("1/h")})});
  caller.await(4);
  EXPECT_EQ(caller.peak_in_flight(), 4U);
}

// The parameter is the table that has the breaker.
class FlowBreaker : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Tables, FlowBreaker, testing::Values("destination.default", "output.forward"));

TEST_P(FlowBreaker, StopsNoOtherFlowOrSenderAtTheSameOrigin) {
  Target target(only_at("/broken", answer(503)));
  Gateway gateway({.config = kSendersAnnAndBob + GetParam() + ".breaker = { failures = 1, cooldown = '1h' }"});
  const Submission broken{.target = target.url("/broken"), .headers = owned_by("ann", "x")};
  gateway.await_error(gateway.submit(broken));
  gateway.submit_many(10, broken);
  for (const Headers& other : {owned_by("ann", "y"), owned_by("ann", ""), owned_by("bob", "x")})
    gateway.submit_many(5, {.target = target.url(), .headers = other});
  gateway.await_count("finished", 15);

  // The others' successes have not closed the broken flow's breaker.
  await_markers(gateway, {.target = target.url(), .headers = owned_by("ann", "y")});
  EXPECT_EQ(target.count(), 16U);
}

TEST_P(FlowBreaker, OfANamedSenderWithoutFlowsStopsNoOtherSender) {
  Target target(only_at("/broken", answer(503)));
  Gateway gateway(
      {.config = kSendersAnnAndBob + GetParam() + ".breaker = { failures = 2, cooldown = '1h' }", .shards = 3});
  const auto from = [&](const char* sender, const char* path) {
    return Submission{.target = target.url(path), .headers = owned_by(sender, "")};
  };
  // Bob's one failure would be the third in a row if Ann's two counted for him.
  for (const char* sender : {"ann", "ann", "bob"}) gateway.await_error(gateway.submit(from(sender, "/broken")));
  gateway.submit_many(5, from("ann", "/healthy"));
  gateway.submit_many(5, from("bob", "/healthy"));
  gateway.await_count("finished", 5);

  // Bob's successes have not closed Ann's breaker.
  await_markers(gateway, from("bob", "/"));
  EXPECT_EQ(target.count(), 8U);
}

// The parameter is the healthy message's delay. With one, the message must be found in the store.
class BreakerProbe : public testing::TestWithParam<const char*> {};
INSTANTIATE_TEST_SUITE_P(Delays, BreakerProbe, testing::Values("0s", "1ms"));

TEST_P(BreakerProbe, PrefersAMessageThatHasNotFailedYet) {
  Target target(only_at("/broken", answer(503)));
  Gateway gateway;
  for (const std::string& id : gateway.submit_many(30, {.target = target.url("/broken"), .retries = 100'000}))
    gateway.await_events(id, "attempt");
  reload_with(gateway, "destination.default.breaker = { failures = 1, cooldown = '200ms' }");
  ASSERT_TRUE(eventually([&] { return gateway.api("/api/destinations").at(0).at("breaker") == "open"; }));
  await_markers_elsewhere(gateway, 100ms);

  // All 30 retries are due by now, so in the order of the queue they would come first.
  const std::string healthy =
      gateway.submit({.target = target.url("/healthy"), .headers = {{"X-SAFE-Delay", GetParam()}}});
  const size_t before = target.count();
  EXPECT_LT(await_place(gateway, target, healthy), before + 10);
}

TEST(FlowOrder, AKeyHoldsAcrossTheFlowsOfItsSenderAndForNoOtherSender) {
  Target target(in_turn({answer(503), answer(200)}));
  Gateway gateway({.config = kSendersAnnAndBob, .shards = 3});
  const auto submit = [&](const std::string& sender, const std::string& flow) {
    return gateway.submit({.target = target.url(),
                           .retries = 1,
                           .interval = "1h",
                           .headers = owned_by(sender, flow, {{"X-SAFE-Order-Key", "k"}}),
                           .body = sender + " " + flow});
  };
  const std::string first = submit("ann", "x");
  gateway.await_events(first, "attempt");
  submit("ann", "y");
  submit("ann", "z");
  gateway.await_state(submit("bob", "x"), "finished");
  await_markers(gateway, {.target = target.url(), .headers = owned_by("ann", "y")});
  gateway.api("/api/messages/" + first + "/retry-now", "POST");
  gateway.await_count("pending", 0);
  EXPECT_THAT(bodies_at(target), testing::ElementsAre("ann x", "bob x", "ann x", "ann y", "ann z"));
}

TEST(FlowOrder, AResumedFlowKeepsItsOrderAtAnOrderedOutputOverAllShards) {
  Target target;
  Gateway gateway({.config = "input.orders = { type = 'http', to = 'ordered' }\n"
                             "output.ordered = { type = 'http', ordered = true, url = '" +
                             target.url() + "' }",
                   .shards = 3});
  std::vector<std::string> expected;
  for (int round = 0; round < 10; ++round) {
    gateway.api("/api/flows/pause", "POST", R"({"flow": "paused"})");
    expected.push_back("passes");
    for (int i = 0; i < 9; ++i) {
      // Order keys spread the messages over the stores.
      const std::string body = expected.emplace_back(std::to_string(expected.size()));
      gateway.post("/in/orders", body, owned_by("", "paused", {{"X-SAFE-Order-Key", body}}));
    }
    gateway.await_state(gateway.post("/in/orders", "passes"), "finished");
    gateway.api("/api/flows/resume", "POST", R"({"flow": "paused"})");
    gateway.await_count("pending", 0);
  }
  EXPECT_EQ(bodies_at(target), expected);
}

}  // namespace
}  // namespace safegate::test
