// Messages in a cluster: waits, keys, and a broker that does not take them.
#include <set>

#include "e2e/tcp_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

Request keyed_request(const Target& target, const std::string& header, const std::string& key,
                      const std::string& body) {
  return Submission{.target = target.url(), .headers = {{header, key}}, .body = body}.request();
}

TEST_F(Cluster, AnAeAfterACaFailsItsMessage) {
  const Receiver receiver;
  configure(route_to_tcp(receiver.port()));
  first.join();
  const std::string id = one.post("/in/in", hl7_message("1"));
  Stream line = receiver.accept();
  read_mllp(line);
  line.send(mllp(hl7_ack("1", "CA")) + mllp(hl7_ack("1", "AE")));
  EXPECT_EQ(one.await_error(id), "tracking.response.code");
}

TEST_F(Cluster, ARetryAndItsCallbackOutliveEveryNodeAndItsDisk) {
  target.behave(in_turn({answer(500), answer(200, "booked")}));
  first.join();
  const std::string id =
      one.submit({.target = target.url(), .retries = 1, .interval = "3s", .callback = callbacks.url()});
  target.await(1);
  one.stop();
  std::filesystem::remove_all(one.data());

  second.join();
  EXPECT_EQ(callbacks.first().body, "booked");
  const std::vector<Request> attempts = target.requests();
  ASSERT_EQ(attempts.size(), 2U);
  EXPECT_EQ(attempts[1].id(), id);
  EXPECT_EQ(attempts[1].header("X-SAFE-Attempt"), "2");
  EXPECT_GE(between(attempts[0].time, attempts[1].time), 3s);
  two.await_state(id, "finished");
  EXPECT_EQ(two.events(id, "attempt").size(), 3U);
}

TEST_F(Cluster, AnAttemptThatDiesWithItsNodeIsRepeatedWithTheSameId) {
  target.hold();
  first.join();
  const std::string id = one.submit({.target = target.url()});
  target.await(1);
  second.join();
  first.lose_machine();
  EXPECT_EQ(target.await(2)[1].id(), id);
  // The broker would take such an attempt's message back in the same way.
  EXPECT_EQ(two.offer({.target = target.url(), .headers = {{"X-SAFE-Timeout", "21m"}}}).status, 400);
  target.release();
  two.await_state(id, "finished");
  two.await_count("pending", 0);
}

TEST_F(Cluster, AKeyedRetryKeepsItsPlaceItsCountAndItsTimeOnAnotherNode) {
  target.behave(in_turn({answer(500), answer(200)}));
  join_both();
  for (const char* body : {"first", "second"}) {
    two.submit(
        {.target = target.url(), .retries = 1, .interval = "3s", .headers = {{"X-SAFE-Order-Key", "k"}}, .body = body});
  }
  target.await(1);
  // The node that joined first reads every partition.
  one.stop();
  const std::vector<Request> attempts = target.await(3);
  EXPECT_THAT(bodies_at(target), ElementsAre("first", "first", "second"));
  EXPECT_EQ(attempts[1].header("X-SAFE-Attempt"), "2");
  EXPECT_GE(between(attempts[0].time, attempts[1].time), 3s);
}

TEST_F(Cluster, AnOrderedOutputKeepsTheOrderOfAllNodesThroughRetriesAndADelay) {
  target.behave([](Exchange& exchange) { exchange.reply(exchange.request.number % 4 == 0 ? 503 : 200); });
  configure(route_to(target.url(), "ordered = true\nretry = { max = -1, interval = '10ms' }"));
  join_both();
  two.api("/api/components/main/stop", "POST");
  require(eventually([&] { return component_state(one, "main") == "stopped"; }), "the stop did not spread");
  one.post("/in/in", "delayed", {{"X-SAFE-Delay", "1h"}});
  std::vector<std::string> sent;
  for (int i = 0; i < 12; ++i) (i % 2 == 0 ? one : two).post("/in/in", sent.emplace_back(std::to_string(i)));
  one.await_count("pending", 13);
  EXPECT_EQ(target.count(), 0U);

  one.api("/api/components/main/start", "POST");
  one.await_count("finished", 12);
  std::vector<std::string> arrived = bodies_at(target);
  arrived.erase(std::unique(arrived.begin(), arrived.end()), arrived.end());
  EXPECT_EQ(arrived, sent);
}

TEST_F(Cluster, ADedupKeyHoldsWhenNodesRaceAndWhenTheyLoseTheirDisks) {
  join_both();
  const auto request = [&](int key, const std::string& body = "same") {
    return keyed_request(target, "X-SAFE-Dedup-Key", std::to_string(key), body);
  };
  std::vector<std::string> ids;
  for (int key = 0; key < 30; ++key) {
    Client to_one(one.intake()), to_two(two.intake());
    for (Client* client : {&to_one, &to_two}) client->send(request(key).bytes());
    const Response answer = to_one.read();
    ASSERT_EQ(answer.status, 204);
    EXPECT_EQ(to_two.read().id(), ids.emplace_back(answer.id()));
  }
  one.await_count("finished", 30);
  one.await_count("pending", 0);
  EXPECT_EQ(target.count(), 30U);

  two.stop();
  first.lose_machine();
  first.join();
  EXPECT_EQ(one.submit_request(request(7)), ids[7]);
  EXPECT_EQ(one.exchange(request(7, "other")).status, 422);
}

TEST_F(Cluster, ATickMakesOneMessageWhicheverNodesRun) {
  configure(
      "[input.tick]\ntype = 'schedule'\ncron = '* * * * * *'\nmissed = 'all'\nbody = '${schedule:time}'\n"
      "to = 'job'\n[output.job]\ntype = 'http'\nurl = '" +
      target.url() + "'\n");
  join_both();
  target.await(target.count() + 3);
  one.stop();
  target.await(target.count() + 2);
  two.stop();
  // The first node catches up on ticks that the second has made meanwhile.
  first.join();
  target.await(target.count() + 3);
  const std::vector<std::string> ticks = bodies_at(target);
  const auto second_of = [](const std::string& time) { return std::stoi(time.substr(17, 2)); };
  for (size_t i = 1; i < ticks.size(); ++i) {
    EXPECT_EQ(second_of(ticks[i]), (second_of(ticks[i - 1]) + 1) % 60) << testing::PrintToString(ticks);
  }
}

TEST_F(Cluster, NodesThatDisagreeAboutADedupKeyDoNotDropBothMessages) {
  const auto submit = [&](const Gateway& node, const std::string& body, Headers headers = {}) {
    headers.push_back({"X-SAFE-Order-Key", "k"});
    node.submit({.target = target.url(), .headers = headers, .body = body});
  };
  target.behave(in_turn({never_answer(), answer(200), never_answer(), answer(200)}));
  first.join();
  submit(one, "ahead");
  submit(one, "twice", {{"X-SAFE-Dedup-Key", "d"}});
  target.await(1);
  one.kill();
  // As after a power cut at all brokers, only the first node knows of the first claim.
  broker.manage("DELETE", "queues/" + host + "/safegate.claims");

  target.hold();
  second.join();
  submit(two, "between");
  submit(two, "twice", {{"X-SAFE-Dedup-Key", "d"}});
  target.release();
  target.await(3);
  two.kill();

  first.join();
  one.await_count("pending", 0);
  EXPECT_THAT(bodies_at(target), testing::Contains("twice").Times(1));
}

TEST_F(Cluster, APausedDestinationWithMoreThanANodeMayHoldDoesNotHoldUpAnother) {
  constexpr size_t kBacklog = 8500;
  const std::string order = Json{{"destination", target.origin()}}.dump();
  first.join();
  one.api("/api/destinations/pause", "POST", order);
  one.submit_many(kBacklog, {.target = target.url()});
  // The next node is handed the backlog at once, with the other message at its end.
  second.join();
  one.stop();
  two.await_state(two.submit({.target = callbacks.url()}), "finished");
  EXPECT_EQ(target.count(), 0U);

  two.api("/api/destinations/resume", "POST", order);
  two.await_count("finished", kBacklog + 1);
  std::set<std::string> ids;
  for (const Request& request : target.requests()) ids.insert(request.id());
  EXPECT_EQ(ids.size(), kBacklog);
}

TEST_F(Cluster, ABlockedBrokerMeans503WhileDeliveryGoesOn) {
  target.hold();
  first.join();
  const std::string id = one.submit({.target = target.url()});
  broker.control({"set_disk_free_limit", "1000000GB"});
  const bool noticed = eventually([&] { return one.admin("/readyz").body.find("blocked") != std::string::npos; });
  const Response refusal = one.offer({.target = target.url()});
  target.release();
  const bool delivered = eventually([&] { return one.state(id) == "finished"; });
  broker.control({"set_disk_free_limit", "1MB"});
  EXPECT_TRUE(noticed && delivered);
  EXPECT_EQ(refusal.status, 503);
  EXPECT_THAT(refusal.body, HasSubstr("short of memory or disk"));

  first.await_ready();
  one.await_state(one.submit({.target = target.url()}), "finished");
  EXPECT_EQ(target.count(), 2U);
}

TEST_F(Cluster, ABrokerThatFallsSilentMeans503UntilTheNodeHasReconnected) {
  TcpProxy proxy(broker.endpoint());
  configure("", broker_url(proxy.port(), host));
  first.join();
  proxy.swallow_after(0);
  EXPECT_EQ(one.offer({.target = target.url()}).status, 503);
  EXPECT_TRUE(eventually([&] { return !first.is_ready(); }));
  proxy.pass_all();
  first.await_ready();
  one.await_state(one.submit({.target = target.url()}), "finished");
}

TEST_F(Cluster, AMessageForAQueueThatIsGoneGetsNo204AndTheQueuesComeBack) {
  first.join();
  one.await_error(one.submit({.target = "http://" + second.intake_address()}));
  broker.manage("DELETE", "queues/" + host + "/safegate.v2.wait.4000ms");
  EXPECT_EQ(one.offer({.target = target.url(), .headers = {{"X-SAFE-Delay", "5s"}}}).status, 503);
  first.await_ready();
  // A stream begins again, behind this node's place in it.
  broker.manage("DELETE", "queues/" + host + "/safegate.log");
  EXPECT_TRUE(eventually([&] { return !first.is_ready(); }));
  first.await_ready();
  one.await_error(one.submit({.target = "http://" + second.intake_address()}));
  EXPECT_EQ(one.count("error"), 2);
}

TEST_F(Cluster, ChecksTheBrokersCertificateAndKeepsItsPasswordOutOfTheLog) {
  const std::string url = broker_url(broker.tls_port(), host, "amqps");
  configure("", url);
  one.start();
  EXPECT_TRUE(eventually([&] { return one.logged("certificate"); }));
  EXPECT_EQ(one.offer({.target = target.url()}).status, 503);
  EXPECT_FALSE(one.logged("lab-secret"));
  configure(broker.trust(), url);
  second.join();
  const std::string body = random_bytes(900'000);
  two.submit({.target = target.url(), .body = body});
  EXPECT_TRUE(target.first().body == body);
}

}  // namespace
}  // namespace safegate::test
