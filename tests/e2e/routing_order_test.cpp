// Ordered outputs, and limits on concurrency.
#include <fstream>

#include "e2e/routing_support.h"

namespace safegate::test {
namespace {

using testing::ElementsAre;

const std::string kOrderedForEver = "ordered = true\nretry = { interval = '20ms' }\n";

// Each message comes on a new connection, so the messages spread over the shards.
void post_in_turn(const Gateway& gateway, size_t count, std::vector<std::string>& bodies) {
  for (size_t i = 0; i < count; ++i) gateway.post("/in/in", bodies.emplace_back(std::to_string(bodies.size())));
}

TEST(Ordered, SendsOneAtATimeInOrderOfArrivalAcrossShards) {
  Target target(after(2ms, answer(200)));
  Gateway gateway({.config = route_to(target.url(), kOrderedForEver), .shards = 4});
  std::vector<std::string> sent;
  target.hold();
  post_in_turn(gateway, 60, sent);
  target.release();
  post_in_turn(gateway, 60, sent);
  gateway.await_count("finished", 120);
  EXPECT_EQ(bodies_at(target), sent);
  EXPECT_EQ(target.peak_in_flight(), 1U);
}

TEST(Ordered, KeepsItsOrderOverRestartsOnOtherShards) {
  Target target(answer(200), {.up = false});
  Gateway gateway({.config = route_to(target.url(), kOrderedForEver), .shards = 3});
  std::vector<std::string> sent;
  post_in_turn(gateway, 20, sent);
  gateway.options.shards = 4;
  gateway.crash_and_restart();
  post_in_turn(gateway, 20, sent);
  gateway.options.shards = 2;
  gateway.restart();
  post_in_turn(gateway, 20, sent);
  target.up();
  gateway.await_count("finished", 60);
  EXPECT_EQ(bodies_at(target), sent);
}

TEST(Ordered, KeepsItsOrderWhenTheIndexesAreRebuilt) {
  Target target(answer(200), {.up = false});
  Gateway gateway({.config = route_to(target.url(), kOrderedForEver), .shards = 4});
  std::vector<std::string> sent;
  post_in_turn(gateway, 40, sent);
  gateway.stop();
  for (const char* store : {"0", "1", "2", "3"})
    std::ofstream(gateway.data() + "/store-" + store + "/index.mdb-damaged");
  target.up();
  gateway.start();
  gateway.await_count("finished", 40);
  EXPECT_THAT(gateway.log(), testing::HasSubstr("the index is rebuilt"));
  EXPECT_EQ(bodies_at(target), sent);
}

TEST(Ordered, ARetryHoldsBackWhatCameLater) {
  Target target(in_turn({answer(200), answer(503), answer(503), answer(200)}));
  Gateway gateway({.config = route_to(target.url(), kOrderedForEver), .shards = 3});
  std::vector<std::string> sent;
  post_in_turn(gateway, 4, sent);
  gateway.await_count("finished", 4);
  EXPECT_THAT(bodies_at(target), ElementsAre("0", "1", "1", "1", "2", "3"));
}

TEST(Ordered, WaitsOutAnOutageOfAnyLength) {
  Target target(answer(503));
  Gateway gateway({.config = route_to(target.url(), kOrderedForEver)});
  std::vector<std::string> sent;
  post_in_turn(gateway, 3, sent);
  target.await(8);
  target.behave(answer(200));
  gateway.await_count("finished", 3);
  std::vector<std::string> bodies = bodies_at(target);
  bodies.erase(std::unique(bodies.begin(), bodies.end()), bodies.end());
  EXPECT_EQ(bodies, sent);
}

TEST(Ordered, AnOutputThatStopsItselfKeepsItsOrder) {
  Target target(answer(503));
  Gateway gateway({.config = route_to(target.url(), "ordered = true\nretry = { max = 0 }\nretries_exceeded = 'stop'"),
                   .shards = 3});
  std::vector<std::string> sent;
  target.hold();
  post_in_turn(gateway, 4, sent);
  target.release();
  ASSERT_TRUE(eventually([&] { return component_state(gateway, "main") == "stopped"; }));
  target.behave(answer(200));
  gateway.api("/api/components/main/start", "POST");
  gateway.await_count("finished", 4);
  EXPECT_THAT(bodies_at(target), ElementsAre("0", "0", "1", "2", "3"));
}

TEST(Ordered, HoldsAcrossTheDestinationsOfOneOutput) {
  std::mutex mutex;
  std::vector<std::string> received;
  const Behaviour record = [&](Exchange& exchange) {
    const std::lock_guard lock(mutex);
    received.push_back(exchange.request.body);
    exchange.reply(200);
  };
  Target even(record), odd(record);
  even.hold();
  Gateway gateway({.config = route_to("$http:header:x-url", kOrderedForEver)});
  std::vector<std::string> sent;
  for (int i = 0; i < 20; ++i) {
    gateway.post("/in/in", sent.emplace_back(std::to_string(i)), {{"X-Url", (i % 2 ? odd : even).url()}});
  }
  even.release();
  gateway.await_count("finished", 20);
  const std::lock_guard lock(mutex);
  EXPECT_EQ(received, sent);
}

TEST(FieldCase, AMessageThatAnOrderedOutputRejectsForEverFailsOnwardAndTheQueueMoves) {
  Target target([](Exchange&exchange) { exchange.reply(exchange.request.body == "1" ? 500 : 200); }), backup;
  Gateway gateway({.config = route_to(target.url(),
                                      "ordered = true\nretry = { max = 2, interval = '20ms' }\n"
                                      "on_failure = 'backup'") +
                             http_output("backup", backup.url())});
  std::vector<std::string> sent;
  post_in_turn(gateway, 4, sent);
  gateway.await_count("finished", 4);
  EXPECT_THAT(bodies_at(target), ElementsAre("0", "1", "1", "1", "2", "3"));
  EXPECT_THAT(bodies_at(backup), ElementsAre("1"));
  EXPECT_EQ(component_count(gateway, "main", "failed_total"), 1);
}

TEST(Concurrency, OfAnOutputHoldsForTheWholeProcess) {
  Target target(after(10ms, answer(200)));
  Gateway gateway({.config = route_to(target.url(), "concurrency = 3"), .shards = 4});
  gateway.submit_each(60, [](size_t) { return Request{.method = "POST", .path = "/in/in"}; });
  gateway.await_count("finished", 60);
  EXPECT_LE(target.peak_in_flight(), 3U);
}

TEST(Concurrency, OfADestinationIsSharedByItsOutputs) {
  Target target(after(10ms, answer(200)));
  Gateway gateway({.config = input_to("['a', 'b']") + http_output("a", target.url()) + http_output("b", target.url()) +
                             "[destination.'" + target.origin() + "']\nconcurrency = 2\n"});
  gateway.submit_each(30, [](size_t) { return Request{.method = "POST", .path = "/in/in"}; });
  gateway.await_count("finished", 30);
  EXPECT_EQ(target.count(), 60U);
  EXPECT_LE(target.peak_in_flight(), 2U);
}

}  // namespace
}  // namespace safegate::test
