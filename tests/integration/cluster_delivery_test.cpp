// How the nodes of a cluster share the sending: keys, limits, replies, leases and reloads.
#include "e2e/sender_support.h"
#include "integration/cluster_support.h"
#include "support/fault_injector.h"

namespace safegate::test {
namespace {

// Submits to a target that holds its answers until the named node has made an attempt, and returns that attempt.
Request attempt_by(const std::string& node, const Gateway& intake, const Target& target) {
  for (size_t sent = 1;; ++sent) {
    require(sent < 100, "the work queues gave that node nothing");
    intake.submit({.target = target.url(),
                   .retries = 1,
                   .interval = "10ms",
                   .body = "attempt " + std::to_string(sent) + " at " + target.origin()});
    if (Request attempt = target.await(sent).back(); attempt.header("Node") == node) return attempt;
  }
}

TEST_F(Cluster, AKeysRetryHoldsBackNoOtherKeyAndKeepsItsPlaceAndCountUnderTheNextLeader) {
  target.behave(in_turn({answer(500), answer(200)}));
  join_both();
  Gateway &leading = leader().gateway, &following = follower().gateway;
  const auto submit = [](const Gateway& node, const Target& to, const std::string& key, const std::string& body) {
    return node.submit(
        {.target = to.url(), .retries = 1, .interval = "1h", .headers = {{"X-SAFE-Order-Key", key}}, .body = body});
  };
  const std::string head = submit(following, target, "stuck", "first");
  submit(leading, target, "stuck", "second");
  submit(following, target, "stuck", "third");
  following.await_events(head, "attempt");
  for (int key = 0; key < 40; ++key) submit(key % 2 == 0 ? one : two, target, std::to_string(key), "other");
  following.await_count("finished", 40);
  EXPECT_EQ(target.count(), 41U);

  leading.stop();
  api::act(following, head, "retry-now");
  EXPECT_EQ(target.await(44)[41].header("X-SAFE-Attempt"), "2");
  EXPECT_THAT(bodies_at(target, 41), ElementsAre("first", "second", "third"));
}

TEST_F(Cluster, OrderDedupKeysAndRepliesHoldThroughEitherNode) {
  const Target index(answer(201, "found"));
  target.behave([](Exchange& exchange) { exchange.reply(exchange.request.number % 4 == 0 ? 503 : 200); });
  configure(route_to(target.url(), "ordered = true\nretry = { max = -1, interval = '10ms' }") +
            "[input.query]\ntype = 'http'\nto = 'index'\nreply_from = 'index'\n" + http_output("index", index.url()));
  join_both();
  std::vector<std::string> sent;
  one.post("/in/in", "delayed", {{"X-SAFE-Delay", "1h"}});
  for (int i = 0; i < 12; ++i) (i % 2 == 0 ? one : two).post("/in/in", sent.emplace_back(std::to_string(i)));
  one.await_count("finished", 12);
  std::vector<std::string> arrived = bodies_at(target);
  arrived.erase(std::unique(arrived.begin(), arrived.end()), arrived.end());
  EXPECT_EQ(arrived, sent);

  for (int key = 0; key < 20; ++key) {
    const Submission keyed{.target = callbacks.url(), .headers = {{"X-SAFE-Dedup-Key", std::to_string(key)}}};
    Client to_one(one.intake()), to_two(two.intake());
    for (Client* client : {&to_one, &to_two}) client->send(keyed.request().bytes());
    const Response answer = to_one.read();
    ASSERT_EQ(answer.status, 204);
    EXPECT_EQ(to_two.read().id(), answer.id());
  }
  two.await_count("pending", 1);
  EXPECT_EQ(callbacks.count(), 20U);

  const Gateway& following = follower().gateway;
  const Response outcome = following.offer({.target = index.url(), .headers = {{"X-SAFE-Wait", "2m"}}});
  EXPECT_EQ(outcome.header("X-SAFE-Forward-Status") + " " + outcome.body, "201 found");
  const Response reply = following.exchange({"POST", "/in/query", {}, "who"});
  EXPECT_EQ(std::to_string(reply.status) + " " + reply.body, "201 found");
  EXPECT_EQ(index.count(), 2U);
}

TEST_F(Cluster, RatesConcurrencyAndQuotasHoldOverAllNodes) {
  const Target slow;
  target.hold();
  configure(route_to(target.url(), "concurrency = 2") + "[destination.'" + slow.origin() + "']\nrate = '1/h'\n" +
            api::sender_table("plain") + api::sender_table("rated", "rate = '1/h'") +
            api::sender_table("capped", "max_stored = '100KiB'"));
  for (Gateway* node : {&one, &two}) node->options.config.insert(0, "ingress.tokens = ['anonymous']\n");
  join_both();
  for (const Gateway* node : {&one, &two, &one, &two, &one, &two}) {
    node->post("/in/in", "hello", {{"X-SAFE-Token", "anonymous"}});
    node->submit(api::from("plain", {.target = slow.url()}));
  }
  target.await(2);
  slow.await(1);
  await_leaders_marker(two, callbacks, {api::token_of("plain")});
  EXPECT_EQ(target.count(), 2U);
  EXPECT_EQ(slow.count(), 1U);
  target.release();
  target.await(6);
  EXPECT_EQ(target.peak_in_flight(), 2U);

  // A node may let in a request before it has heard of another's, and the sender then waits that much longer on both.
  const Submission rated = api::from("rated", {.target = callbacks.url()});
  one.submit(rated);
  const int hours = two.offer(rated).status == 204 ? 2 : 1;
  for (const Gateway* node : {&one, &two}) {
    EXPECT_TRUE(eventually([&] { return std::stoi(node->offer(rated).header("Retry-After")) > hours * 3600 - 1800; }));
  }

  const Submission large = api::from("capped", {.target = slow.url(), .body = std::string(10'000, 'x')});
  int stored = 0;
  while ((stored % 2 == 0 ? one : two).offer(large).status == 204) ASSERT_LE(++stored, 11);
  EXPECT_GE(stored, 9);
  await_leaders_marker(one, callbacks, {api::token_of("plain")});
  EXPECT_EQ(one.offer(large).status, 429);
  const std::string refused = "a body that is refused";
  const Submission keyed{.target = slow.url(), .headers = {{"X-SAFE-Dedup-Key", "d"}}, .body = refused + large.body};
  EXPECT_EQ(one.offer(api::from("capped", keyed)).status, 429);
  EXPECT_FALSE(folder_has(broker.folder().path(), refused));
}

TEST_F(Cluster, OfTwoNodesWithOneNameTheLaterWaitsUntilTheOtherIsGone) {
  two.options.config = one.options.config;
  first.join();
  two.start();
  EXPECT_TRUE(eventually([&] { return two.admin("/readyz").body.find("Set cluster.node") != std::string::npos; }));
  EXPECT_EQ(two.offer({.target = callbacks.url()}).status, 503);
  await_leaders_marker(one, target);
  one.stop();
  second.await_ready();
  await_leaders_marker(two, target);
  EXPECT_EQ(component_count(two, "http-safe", "received"), 1);
}

TEST_F(Cluster, TheLeaderRepeatsAnotherNodesSlowAttemptOnlyIfThatNodeDies) {
  for (Target* each : {&target, &callbacks}) {
    each->hold();
    name_nodes_to(*each);
  }
  join_both();
  Node &leading = leader(), &following = follower();
  const Request slow = attempt_by(name_of(following), one, target);
  const Request doomed = attempt_by(name_of(following), one, callbacks);
  const size_t at_target = target.count(), at_callbacks = callbacks.count();
  for (const Request* attempt : {&slow, &doomed}) {
    require(eventually([&] { return folder_has(leading.gateway.data(), attempt->body); }), "it was not handed over");
  }
  for (const Target* each : {&target, &callbacks}) await_leaders_marker(leading.gateway, *each);
  EXPECT_EQ(callbacks.count(), at_callbacks);
  target.release();
  leading.gateway.await_state(slow.id(), "finished");

  following.lose_machine();
  const Request repeat = callbacks.await(at_callbacks + 1).back();
  EXPECT_EQ(repeat.id(), doomed.id());
  callbacks.release();
  leading.gateway.await_count("pending", 0);
  EXPECT_EQ(target.count(), at_target);
}

TEST_F(Cluster, ANodeWhoseDiskHangsLeavesItsAttemptToTheLeaderAndDoesNotBringItBack) {
  const FaultInjector disk, leaders_clock;
  one.options.environment = disk.environment();
  two.options.environment = leaders_clock.environment();
  name_nodes_to(target);
  target.behave([](Exchange& exchange) { exchange.reply(exchange.request.header("Node") == "one" ? 500 : 200); });
  target.hold();
  second.join();
  leader();
  first.join();
  const Request failing = attempt_by("one", two, target);
  const size_t attempts = target.count();
  disk->hold_syncs = true;
  require(eventually([&] { return folder_has(two.data(), failing.body) && !first.is_ready(); }),
          "the disk did not hang");
  target.release();
  EXPECT_EQ(target.await(attempts + 1).back().id(), failing.id());
  two.await_state(failing.id(), "finished");

  // By then the log would take the message from the first node as a new one.
  for (const FaultInjector* each : {&disk, &leaders_clock}) each->step_wall_clock(2min);
  await_leaders_marker(two, callbacks);
  disk->hold_syncs = false;
  first.await_ready();
  one.stop();
  await_leaders_marker(two, target);
  EXPECT_EQ(target.count(), attempts + 1);
  two.stop();
}

TEST_F(Cluster, ALeaderThatHasYetToBeReloadedFailsNoMessageForAnOutputThatItLacks) {
  second.join();
  ASSERT_EQ(&leader(), &second);
  one.options.config += route_to(target.url());
  first.join();
  for (int i = 0; i < 16; ++i) one.post("/in/in");
  const std::string keyed = one.post("/in/in", "keyed", {{"X-SAFE-Order-Key", "k"}});
  await_leaders_marker(one, callbacks);
  EXPECT_EQ(one.state(keyed), "pending");
  EXPECT_TRUE(eventually([&] { return two.logged("whose messages wait for a reload"); }));
  reload_with(two, two.options.config + route_to(target.url()));
  one.await_count("pending", 0);
  EXPECT_EQ(one.count("error"), 0);
  EXPECT_EQ(target.count(), 17U);
  EXPECT_FALSE(two.logged("went to the Error Queue"));
}

}  // namespace
}  // namespace safegate::test
