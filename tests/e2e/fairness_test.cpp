// How senders, flows and destinations share a gateway: turns, room beside attempts that hang, and lanes on disk.
#include <algorithm>
#include <deque>

#include "e2e/flow_support.h"
#include "support/markers.h"

namespace safegate::test {
namespace {

// The parameter is the limit for which the destination's messages compete. They pile up while the destination is held
// to one attempt an hour. Turns are exact only within a shard, so the tests allow for a wide margin.
class FairTurns : public testing::TestWithParam<const char*> {
 protected:
  void submit_backlog(size_t count, const std::function<Headers(size_t)>& owner, const std::string& body = "backlog") {
    gateway.submit_each(count, [&](size_t i) {
      return Submission{.target = target.url(), .headers = owner(i), .body = body}.request();
    });
  }

  std::string limited_by(const std::string& limit) const {
    return kSendersAnnAndBob + "destination.'" + target.origin() + "'." + limit;
  }
  void start_sending() { reload_with(gateway, limited_by(GetParam())); }

  Target target;
  Gateway gateway{{.config = limited_by("rate = '1/h'")}};
};
INSTANTIATE_TEST_SUITE_P(Limits, FairTurns, testing::Values("concurrency = 1", "rate = '200/s'"));

TEST_P(FairTurns, AFlowOrASenderWithOneMessageIsNotBehindABacklog) {
  submit_backlog(200, [](size_t) { return owned_by("ann", "busy"); });
  const std::string of_flow = gateway.submit({.target = target.url(), .headers = owned_by("ann", "quiet")});
  const std::string of_sender = gateway.submit({.target = target.url(), .headers = owned_by("bob", "")});
  start_sending();
  EXPECT_LT(await_place(gateway, target, of_flow), 50U);
  EXPECT_LT(await_place(gateway, target, of_sender), 50U);
}

TEST_P(FairTurns, ASenderGetsNoMoreTurnsForHavingMoreFlows) {
  submit_backlog(
      200, [](size_t i) { return owned_by("ann", std::to_string(i % 50)); }, "many flows");
  submit_backlog(
      200, [](size_t) { return owned_by("bob", "only"); }, "one flow");
  start_sending();
  target.await(100);
  const std::vector<std::string> bodies = bodies_at(target);
  // Equal turns give each sender 50 of these, and turns by flow alone would give this one 2.
  EXPECT_THAT(std::count(bodies.begin(), bodies.begin() + 100, "one flow"),
              testing::AllOf(testing::Ge(30), testing::Le(70)));
}

TEST(Hanging, AFlowLeavesRoomForAnotherOnASharedHost) {
  Target target(only_at("/hangs", never_answer()));
  Gateway gateway({.config = "destination.default.concurrency = 16"});
  gateway.submit_many(40, {.target = target.url("/hangs"), .headers = owned_by("", "stuck", {kOutlastsTheTest})});
  target.await(8);
  await_markers_elsewhere(gateway, 500ms);
  gateway.submit_many(20, {.target = target.url(), .headers = owned_by("", "healthy")});
  ASSERT_TRUE(eventually([&] { return target.count() >= 8 + 20 && gateway.count("pending") == 40; }));
  EXPECT_EQ(gateway.count("error"), 0);
}

TEST(Hanging, ATargetWithManyMessagesHoldsUpNoRetryElsewhere) {
  // The other target fails often enough to count as failing.
  Target hanging(never_answer()), other(in_turn({answer(503), answer(503), answer(503), answer(200)}));
  Gateway gateway({.shards = 1});
  gateway.submit_many(300, {.target = hanging.url(), .headers = {kOutlastsTheTest}, .body = random_bytes(64 << 10)});
  ASSERT_TRUE(eventually([&] { return hanging.count() >= 256; }));
  gateway.await_state(gateway.submit({.target = other.url(), .retries = 3}), "finished");
  EXPECT_EQ(other.count(), 4U);
}

TEST(Hanging, TargetsWithLargeBodiesHoldUpNoNewTargetAndKeepTheirBodies) {
  constexpr size_t kTargets = 200, kOneFailsIn = 10;
  const std::string filler = random_bytes((1 << 20) - 3);
  const auto body_of = [&](size_t i) { return std::to_string(100 + i) + filler; };
  std::deque<Target> hanging;
  while (hanging.size() < kTargets) hanging.emplace_back(answer(503)).hold();
  Target fresh, spare;
  Gateway gateway({.config = "output.forward.on_failure = 'spare'\n" + http_output("spare", spare.url()), .shards = 1});
  for (size_t i = 0; i < kTargets; ++i)
    gateway.submit({.target = hanging[i].url(), .retries = 1, .headers = {kOutlastsTheTest}, .body = body_of(i)});
  ASSERT_TRUE(eventually([&] { return std::ranges::all_of(hanging, &Target::count); }));
  gateway.await_state(gateway.submit({.target = fresh.url(), .body = body_of(kTargets)}), "finished");

  // Only some of the targets go on to fail, since each costs two more transfers.
  for (size_t i = 0; i < kTargets; i += kOneFailsIn) hanging[i].release();
  gateway.await_count("pending", kTargets - kTargets / kOneFailsIn);
  std::map<std::string, std::string> spared;
  for (Request& request : spare.requests()) spared[request.body.substr(0, 3)] = std::move(request.body);
  ASSERT_EQ(spared.size(), kTargets / kOneFailsIn);
  for (size_t i = 0; i < kTargets; i += kOneFailsIn) {
    const std::string body = body_of(i);
    EXPECT_TRUE(bodies_at(hanging[i]) == std::vector(2, body)) << "the attempts at target " << i;
    EXPECT_TRUE(spared[body.substr(0, 3)] == body) << "the on_failure copy of target " << i;
  }
}

// Each of these messages has a flow, and so a lane, of its own. A lane that has made no attempt is parked at once.
std::vector<std::string> submit_to_parked_lanes(const Gateway& gateway, const std::string& delay) {
  return gateway.submit_each(10, [&](size_t i) {
    return Request{
        .method = "POST", .path = "/in/in", .headers = owned_by("", std::to_string(i), {{"X-SAFE-Delay", delay}})};
  });
}

TEST(ParkedLane, SendsItsMessageWhenDueAndNoLaterOne) {
  Target target;
  Gateway gateway({.config = route_to(target.url())});
  submit_to_parked_lanes(gateway, "1h");
  for (const std::string& id : submit_to_parked_lanes(gateway, "300ms")) gateway.await_state(id, "finished");
  await_route_markers(gateway, "/in/in");
  EXPECT_EQ(target.count(), 10U);
}

TEST(ParkedLane, SendsItsMessageWhenDueAfterAKill) {
  Target target;
  target.hold();
  Gateway gateway({.config = route_to(target.url())});
  submit_to_parked_lanes(gateway, "1s");
  gateway.options.shards = 3;
  gateway.crash_and_restart();
  target.release();
  gateway.await_count("finished", 10);
}

TEST(ParkedLane, SendsItsMessageOnRetryNow) {
  Target target;
  Gateway gateway({.config = route_to(target.url())});
  const std::vector<std::string> ids = submit_to_parked_lanes(gateway, "1h");
  await_markers_elsewhere(gateway);
  for (const std::string& id : ids) gateway.api("/api/messages/" + id + "/retry-now", "POST");
  gateway.await_count("pending", 0);
  EXPECT_EQ(target.count(), 10U);
}

// A lane that has made an attempt stays in memory for five seconds.
TEST(ParkedLane, ThatWasBusyBeforeSendsItsMessageWhenDue) {
  Target target;
  Gateway gateway({.shards = 1});
  gateway.await_state(gateway.submit({.target = target.url()}), "finished");
  gateway.await_state(gateway.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "5500ms"}}}), "finished");
  EXPECT_EQ(target.count(), 2U);
}

TEST(ParkedLane, OfARemovedOutputGoesToTheErrorQueue) {
  Target target;
  Gateway gateway({.config = route_to(target.url())});
  const std::vector<std::string> ids = submit_to_parked_lanes(gateway, "1h");
  await_markers_elsewhere(gateway);
  reload_with(gateway, "");
  for (const std::string& id : ids) EXPECT_EQ(gateway.await_error(id), "route.no_match");
  EXPECT_EQ(target.count(), 0U);
}

}  // namespace
}  // namespace safegate::test
