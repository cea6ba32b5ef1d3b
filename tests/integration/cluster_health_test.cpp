// Health and counts over the nodes of a cluster.
#include "e2e/health_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

TEST_F(Cluster, OneNodesFailureShowsOnAllUntilAnyNodeSucceeds) {
  configure(api::orders_to("'a'") + api::http_output("a", target, "on_failure = 'bin'") +
            "[output.bin]\ntype = 'sink'\n");
  const auto fails = [&](const Gateway& node) { return api::destination_row(node, target).at("health") == "failing"; };
  target.behave(answer(503));
  first.join();
  one.await_state(one.post("/in/orders"), "finished");
  // A node stores its count after the 204, and before it shows the count.
  EXPECT_EQ(component_count(one, "orders", "received"), 1);
  one.crash_and_restart();
  first.await_ready();
  second.join();
  EXPECT_TRUE(fails(two));
  EXPECT_THAT(api::problems_of(two), testing::ElementsAre("failing a " + target.origin()));
  EXPECT_EQ(component_count(two, "orders", "received"), 1);

  one.stop();
  EXPECT_THAT(api::problems_of(two), testing::Contains("unanswered"));
  target.behave(answer(200));
  two.await_state(two.post("/in/orders"), "finished");
  first.join();
  EXPECT_FALSE(fails(one));

  // The node that failed stores the other node's success, which that node forgets when it stops.
  ASSERT_TRUE(eventually([&] { return one.logged("another node has reached"); }));
  two.stop();
  one.crash_and_restart();
  EXPECT_FALSE(fails(one));
}

TEST_F(Cluster, AFlowIsPausedAndListedOnEveryNodeAndAuditedOnTheOneThatIsCalled) {
  configure("[sender.billing]\ntoken = 'billing'\n");
  for (Gateway* node : {&one, &two}) node->options.config.insert(0, "admin.audit = 'audit.jsonl'\n");
  join_both();
  const auto order = [](const char* flow) { return Json{{"sender", "billing"}, {"flow", flow}}.dump(); };
  const auto submit = [&](const Gateway& node, const char* flow) {
    return node.submit(
        {.target = target.url(), .headers = {{"X-SAFE-Token", "billing"}, {"X-SAFE-Flow", flow}}, .body = flow});
  };
  for (const char* flow : {"a", "b ://", "c"}) one.api("/api/flows/pause", "POST", order(flow));
  EXPECT_THAT(two.admin("/api/health").body, HasSubstr("3 flows are paused"));
  for (const Gateway* node : {&one, &two, &one, &two}) submit(*node, "b ://");
  submit(two, "d");
  EXPECT_EQ(target.first().body, "d");
  EXPECT_EQ(two.api("/api/flows?search=b").at(0).at("backlog"), 4);
  EXPECT_EQ(api::rows_listed(one, "/api/flows?limit=1&paused=true").size(), 3U);
  EXPECT_EQ(target.count(), 1U);

  one.api("/api/flows/resume", "POST", order("b ://"));
  target.await(5);
  one.api("/api/messages");
  EXPECT_EQ(std::ranges::count(read_file(one.folder().path("audit.jsonl")), '\n'), 5);
  EXPECT_EQ(read_file(two.folder().path("audit.jsonl")), "");
}

}  // namespace
}  // namespace safegate::test
