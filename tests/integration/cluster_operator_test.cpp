// Watching and mending a cluster through any of its nodes.
#include <future>

#include "e2e/cli_support.h"
#include "e2e/sender_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

TEST_F(Cluster, AnyNodeShowsWholeMessagesOnceAndNamesANodeThatIsSilent) {
  join_both();
  api::Ids ids = one.submit_many(40, {.target = target.url(), .callback = callbacks.url(), .body = "needle"});
  for (const Gateway* node : {&one, &two}) {
    for (const std::string& id : ids) node->await_state(id, "finished");
    EXPECT_EQ(node->events(ids[0], "called_back").size(), 1U);
    EXPECT_EQ(node->count("finished"), 40);
    EXPECT_EQ(component_count(*node, "forward", "sent"), 40);
    for (const char* query : {"limit=7", "limit=7&state=finished", "limit=3&text=needle", "output=callback"}) {
      EXPECT_THAT(api::ids_found(*node, query), testing::UnorderedElementsAreArray(ids)) << query;
    }
    EXPECT_FALSE(node->admin("/api/status").has("X-SAFE-Unanswered"));
  }
  EXPECT_EQ(two.admin("/api/messages/" + ids[0] + "/body").body, "needle");
  EXPECT_THAT(one.admin("/api/messages?cursor=one~0."), api::IsRefusal(400, "cursor"));

  two.stop();
  const std::string silent = "http://" + second.admin_address();
  const Response status = one.admin("/api/status");
  EXPECT_EQ(status.header("X-SAFE-Unanswered"), silent);
  EXPECT_EQ(Json::parse(status.body).at("unanswered"), Json::array({silent}));
  EXPECT_THAT(api::command(one, {"status"}, {{"SAFEGATE_ADMIN_TOKEN", one.admin_token()}}),
              api::ExitsWith(0, "no answer from " + silent));
  EXPECT_EQ(api::command(two, {"verify"}).exit_code, 0);
}

TEST_F(Cluster, ASendersMessagesAreInItsLockerOnEveryNode) {
  configure(api::sender_table("billing") + api::sender_table("shop") +
            "[user.ops]\ntoken = 'ops'\nrights.billing = ['read_messages', 'modify_messages']\n");
  join_both();
  target.behave(answer(500));
  const Submission submission{.target = target.url(), .headers = {{"X-SAFE-Flow", "cust-7"}}};
  const std::string own = one.submit(api::from("billing", submission)),
                    other = two.submit(api::from("shop", submission));
  const auto as_ops = [](const Gateway& node, const std::string& method, const std::string& path) {
    return Client(node.admin_endpoint()).exchange({method, path, {{"Authorization", "Bearer ops"}}});
  };
  for (const Gateway* node : {&one, &two}) {
    node->await_count("error", 2);
    EXPECT_THAT(api::ids_found(*node, "sender=shop&flow=cust-7"), testing::ElementsAre(other));
    EXPECT_THAT(as_ops(*node, "GET", "/api/messages?flow=cust-7").body,
                testing::AllOf(HasSubstr(own), testing::Not(HasSubstr(other))));
    EXPECT_EQ(Json::parse(as_ops(*node, "GET", "/api/errorqueue/groups").body).at("data").at(0).at("count"), 1);
    EXPECT_EQ(as_ops(*node, "POST", "/api/messages/" + other + "/reprocess").status, 403);
  }
  target.behave(answer(200));
  EXPECT_EQ(as_ops(two, "POST", "/api/messages/" + own + "/reprocess").status, 200);
  one.await_state(own, "finished");
  EXPECT_EQ(api::message_field(one, own, "sender"), "billing");
  EXPECT_EQ(one.metric(R"(sender_received_total{sender="billing"})") +
                two.metric(R"(sender_received_total{sender="billing"})"),
            1);
}

TEST_F(Cluster, AsksAPeerOverTlsOnlyIfItTrustsItsCertificate) {
  CertificateAuthority authority;
  const std::string plain = "http://" + second.admin_address(), secure = "https://" + second.admin_address();
  two.options.config.insert(0, tls_setting("admin.tls", authority.issue()));
  two.start();
  one.options.config.replace(one.options.config.find(plain), plain.size(), secure);
  first.join();
  EXPECT_EQ(one.admin("/api/status").header("X-SAFE-Unanswered"), secure);
  EXPECT_TRUE(one.logged("certificate"));
  one.stop();

  // With the first node away, the message can end only on the second.
  Response answer;
  require(eventually([&] { return (answer = two.offer({.target = target.url()})).status == 204; }), "no 204");
  target.await(1);
  one.options.config += authority.trust();
  first.join();
  one.await_state(answer.id(), "finished");
  EXPECT_FALSE(one.admin("/api/status").has("X-SAFE-Unanswered"));
}

TEST_F(Cluster, AMessageThatOutgrowsTheBrokerIsWholeInEveryNodesErrorQueue) {
  configure(input_to("'grow'") + http_output("main", target.url()) + R"(
[filter.grow]
type = 'script'
script = 'output.append(input[0]).text = input[0].text.repeat(17 * 1024)'
to = 'main'
[scripts]
timeout = '1m'
memory = '256MiB'
)");
  first.join();
  const std::string id = one.post("/in/in", std::string(1024, 'x'));
  EXPECT_EQ(one.await_error(id), "transmission.sending");
  EXPECT_THAT(one.property(id, "ErrorDetail"), HasSubstr("grown past 16MiB"));
  one.await_state(one.submit({.target = target.url()}), "finished");
  first.lose_machine();
  second.join();
  EXPECT_TRUE(two.admin("/api/messages/" + id + "/body").body == std::string(17U << 20, 'x'));
}

TEST_F(Cluster, TheErrorQueueOutlivesEveryDiskAndIsMendedOnAnyNode) {
  target.behave(answer(400));
  callbacks.behave(answer(400));
  configure(route_to(target.url(), "on_failure = 'backup'") + http_output("backup", callbacks.url()));
  first.join();
  api::Ids ids;
  for (int i = 0; i < 10; ++i) ids.push_back(one.post("/in/in", "order"));
  one.await_count("error", 10);
  one.stop();
  std::filesystem::remove_all(one.data());

  join_both();
  for (const Gateway* node : {&one, &two}) {
    EXPECT_EQ(node->count("error"), 10);
    EXPECT_THAT(api::ids_found(*node, "queue=error&limit=3"), testing::UnorderedElementsAreArray(ids));
  }
  EXPECT_THAT(components_in(two, ids[0], "failed"), ElementsAre("main", "backup"));
  EXPECT_EQ(two.api("/api/errorqueue/groups").at(0).at("count"), 10);

  callbacks.behave(answer(200));
  api::act(one, ids[0], "edit", {{"body", "mended"}});
  require(eventually([&] { return two.admin("/api/messages/" + ids[0] + "/body").body == "mended"; }), "no edit");
  api::act(two, ids[0], "reprocess");
  one.await_state(ids[0], "finished");
  EXPECT_EQ(bodies_at(callbacks).back(), "mended");
  two.api("/api/messages/" + ids[1], "DELETE");
  api::act(one, ids[2], "cancel");
  two.await_count("error", 7);
  EXPECT_EQ(two.state(ids[1]), "");
  EXPECT_EQ(two.state(ids[2]), "cancelled");

  two.api("/api/jobs", "POST", R"({"action": "reprocess", "filter": {"queue": "error"}})");
  for (size_t i = 3; i < ids.size(); ++i) one.await_state(ids[i], "finished");
  one.await_count("error", 0);
  EXPECT_EQ(callbacks.count(), 10U + 8U);
  // A node that reads the whole stream again comes to the same.
  second.lose_machine();
  second.join();
  EXPECT_EQ(two.count("error"), 0);
}

TEST_F(Cluster, AWaitingMessageIsCountedAndCancelledButNotSeen) {
  join_both();
  one.api("/api/components/forward/stop", "POST");
  require(eventually([&] { return component_state(two, "forward") == "stopped"; }), "the stop did not spread");
  const std::string in_broker = one.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "2s"}}});
  const std::string held = one.submit({.target = target.url()});
  two.await_count("pending", 2);
  EXPECT_THAT(two.admin("/api/messages/" + in_broker), api::IsRefusal(404, "waits in the broker"));
  EXPECT_THAT(two.admin("/api/messages/" + held + "/retry-now", "POST"), api::IsRefusal(404, "waits in the broker"));
  EXPECT_THAT(one.admin("/metrics").body, HasSubstr("\nsafegate_broker_messages "));
  for (const std::string& id : {in_broker, held}) api::act(two, id, "cancel");
  for (const std::string& id : {in_broker, held}) one.await_state(id, "cancelled");

  two.api("/api/components/forward/start", "POST");
  api::act(one, held, "reinject");
  EXPECT_EQ(two.await_events(held, "attempt").at(0).result, "success");
  EXPECT_EQ(target.count(), 1U);
}

TEST_F(Cluster, AFanOutIsPendingWhileAnyCopyWaits) {
  callbacks.behave(answer(503));
  configure(input_to("['quick', 'slow']") + http_output("quick", target.url()) +
            http_output("slow", callbacks.url(), kKeepRetrying));
  join_both();
  const std::string id = one.post("/in/in", "both", {{"X-SAFE-Dedup-Key", "k"}});
  EXPECT_EQ(two.post("/in/in", "both", {{"X-SAFE-Dedup-Key", "k"}}), id);
  two.await_state(id, "pending");
  two.await_events(id, "attempt");
  EXPECT_EQ(two.state(id), "pending");
  EXPECT_THAT(two.admin("/api/messages/" + id + "/reinject", "POST"), api::IsRefusal(409, "waits in the broker"));
  EXPECT_THAT(two.admin("/api/messages/" + id, "DELETE"), api::IsRefusal(409, "waits in the broker"));
  callbacks.behave(answer(200));
  two.await_state(id, "finished");
  EXPECT_EQ(target.count(), 1U);
  EXPECT_EQ(two.api("/api/messages/" + id).at("copies").size(), 3U);
}

TEST_F(Cluster, ANodeStillDeliversWhatItStoredBeforeItJoined) {
  target.down();
  one.options.config = "admin.token = '" + one.options.admin_token + "'";
  one.start();
  const std::string retried = one.submit({.target = target.url(), .retries = 100'000});
  const std::string failed = one.submit({.target = target.url()});
  one.await_error(failed);
  one.stop();

  configure("");
  const std::string unaudited = one.options.config;
  one.options.config.insert(0, "admin.audit = '/dev/full'\n");
  join_both();
  EXPECT_EQ(two.state(retried), "pending");
  EXPECT_THAT(api::ids_found(two, "queue=error"), ElementsAre(failed));
  target.up();
  EXPECT_THAT(two.admin("/api/messages/" + failed + "/reprocess", "POST"), api::IsRefusal(503, "admin.audit"));
  reload_with(one, "admin.audit = 'audit.jsonl'\n" + unaudited);
  api::act(two, failed, "reprocess");
  two.await_count("finished", 2);
  EXPECT_THAT(read_file(one.folder().path("audit.jsonl")),
              testing::HasSubstr(R"("action":"askNode","filter":null,"ids":[")" + failed +
                                 R"("],"arguments":{"action":"reprocess","user":"superuser"})"));
}

TEST_F(Cluster, ANodeThatHasYetToBeReloadedFailsNoMessageForAnOutputThatItLacks) {
  second.join();
  const std::string before = two.options.config;
  one.options.config += route_to(target.url());
  first.join();
  for (int i = 0; i < 4; ++i) one.post("/in/in");
  one.await_count("finished", 4);
  // The partitions are with the node that joined first.
  const std::string keyed = one.post("/in/in", "keyed", {{"X-SAFE-Order-Key", "k"}});
  // That node reads this later message after the keyed one, and has the output for it.
  one.await_state(one.submit({.target = callbacks.url(), .headers = {{"X-SAFE-Order-Key", "k"}}}), "finished");
  EXPECT_EQ(one.count("error"), 0);
  reload_with(two, before + route_to(target.url()));
  one.await_state(keyed, "finished");
  EXPECT_EQ(one.count("error"), 0);
}

TEST_F(Cluster, CountsABacklogThatIsTooLargeToHold) {
  first.join();
  one.api("/api/components/forward/stop", "POST");
  // Small messages open the window wide.
  one.submit_many(50, {.target = target.url()});
  const Submission large{.target = target.url(), .body = std::string(1'000'000, 'x')};
  for (int i = 0; i < 10; ++i) one.submit_many(10, large);
  one.await_count("pending", 150);
  one.api("/api/components/forward/start", "POST");
  target.await(150);
  one.await_count("pending", 0);
}

TEST_F(Cluster, AMessageThatIsReprocessedThroughTwoNodesAtOnceIsSentOnce) {
  constexpr size_t kMessages = 10;
  target.behave(answer(400));
  configure(route_to(target.url()));
  join_both();
  api::Ids ids;
  for (size_t i = 0; i < kMessages; ++i) ids.push_back(one.post("/in/in"));
  for (const Gateway* node : {&one, &two}) {
    require(eventually([&] { return api::ids_found(*node, "queue=error").size() == kMessages; }), "they did not fail");
  }
  target.behave(answer(200));
  for (const std::string& id : ids) {
    const auto is_accepted_by = [&](const Gateway* node) {
      return node->admin("/api/messages/" + id + "/reprocess", "POST").status == 200;
    };
    auto by_two = std::async(std::launch::async, is_accepted_by, &two);
    const bool by_one = is_accepted_by(&one);
    EXPECT_NE(by_one, by_two.get()) << id;
  }
  for (const std::string& id : ids) one.await_state(id, "finished");
  one.await_count("pending", 0);
  EXPECT_EQ(target.count(), 2 * kMessages);
}

TEST_F(Cluster, WhatIsNoGatewaysMessageGoesToTheErrorQueue) {
  first.join();
  broker.manage("POST", "exchanges/" + host + "/safegate/publish",
                R"({"routing_key": "v2.work", "payload": "stray", "payload_encoding": "string", "properties": {}})");
  one.await_count("error", 1);
  const std::string id = api::ids_found(one, "queue=error").at(0);
  EXPECT_EQ(one.await_error(id), "store.corrupt");
  EXPECT_EQ(one.admin("/api/messages/" + id + "/body").body, "stray");
  EXPECT_THAT(one.admin("/api/cluster/question", "POST", "stray"), api::IsRefusal(400, "not a question"));
}

}  // namespace
}  // namespace safegate::test
