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
  EXPECT_THAT(one.admin("/api/cluster/question", "POST", "stray"), api::IsRefusal(400, "not a question"));

  two.stop();
  const std::string silent = "http://" + second.admin_address();
  const Response status = one.admin("/api/status");
  EXPECT_EQ(status.header("X-SAFE-Unanswered"), silent);
  EXPECT_EQ(Json::parse(status.body).at("unanswered"), Json::array({silent}));
  EXPECT_THAT(api::command(one, {"status"}, {{"SAFEGATE_ADMIN_TOKEN", one.admin_token()}}),
              api::ExitsWith(0, "no answer from " + silent));
  const std::string unknown = "/api/messages/" + ids[0].substr(0, ids[0].size() - 12) + std::string(12, '0');
  EXPECT_THAT(one.admin(unknown, "DELETE"), api::IsRefusal(503, silent));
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

TEST_F(Cluster, AWaitingMessageIsSeenAndMendedFromTheOtherNode) {
  target.behave(answer(503));
  join_both();
  for (const Gateway* taker : {&one, &two}) {
    const Gateway* other = taker == &one ? &two : &one;
    const Submission retried{.target = target.url(), .retries = 5, .interval = "1h", .body = "a needle"};
    const std::string mended = taker->submit(retried), cancelled = taker->submit(retried);
    for (const std::string& id : {mended, cancelled}) other->await_events(id, "attempt");
    // A message that has failed is on its way from a shard's memory to the log for a moment.
    EXPECT_TRUE(eventually([&] { return api::ids_found(*other, "state=pending&text=needle").size() == 2; }));
    other->await_count("pending", 2);
    EXPECT_EQ(other->api("/api/backlogs").at(0).at("backlog"), 2);
    EXPECT_EQ(other->admin("/api/messages/" + mended + "/body").body, "a needle");

    api::act(*other, cancelled, "cancel");
    EXPECT_EQ(taker->state(cancelled), "cancelled");
    api::act(*other, mended, "edit", {{"body", "mended"}, {"target", callbacks.url()}});
    EXPECT_EQ(taker->admin("/api/messages/" + mended + "/body").body, "mended");
    api::act(*other, mended, "retry-now");
    taker->await_state(mended, "finished");

    other->api("/api/messages/" + cancelled, "DELETE");
    for (const char* action : {"cancel", "retry-now", "reinject"}) {
      EXPECT_THAT(taker->admin("/api/messages/" + cancelled + "/" + action, "POST"), api::IsRefusal(404)) << action;
    }
  }
  EXPECT_THAT(bodies_at(callbacks), ElementsAre("mended", "mended"));
  EXPECT_EQ(target.count(), 4U);
}

TEST_F(Cluster, TwoOperatorsOnTwoNodesSendAMessageOnce) {
  constexpr size_t kMessages = 6;
  join_both();
  const auto submit_and_await = [&](const std::string& state) {
    api::Ids ids;
    for (size_t i = 0; i < kMessages; ++i) ids.push_back(one.submit({.target = target.url()}));
    for (const std::string& id : ids) two.await_state(id, state);
    return ids;
  };
  // Only the node that sent one of these has it, whereas both have those that fail.
  const api::Ids finished = submit_and_await("finished");
  target.behave(answer(400));
  const api::Ids failed = submit_and_await("error");

  // An operator who came after the message had been sent again would be right to send it a third time.
  target.hold();
  target.behave(answer(200));
  for (const auto& [ids, action] : {std::pair(finished, "/reinject"), std::pair(failed, "/reprocess")}) {
    for (const std::string& id : ids) {
      const auto status_from = [path = "/api/messages/" + id + action](const Gateway* node) {
        return node->admin(path, "POST").status;
      };
      auto from_two = std::async(std::launch::async, status_from, &two);
      const int from_one = status_from(&one);
      EXPECT_THAT((std::vector{from_one, from_two.get()}), testing::UnorderedElementsAre(200, 409)) << action;
    }
  }
  target.release();
  one.await_count("pending", 0);
  EXPECT_EQ(target.count(), 4 * kMessages);
}

}  // namespace
}  // namespace safegate::test
