// Jobs and actions in a cluster, and what its nodes say of one another.
#include <fstream>
#include <future>
#include <sstream>

#include "e2e/cli_support.h"
#include "integration/cluster_support.h"
#include "integration/tcp_proxy.h"
#include "support/load_generator.h"

namespace safegate::test {
namespace {

// An edit takes 16 messages at a time, and a job rests after each slice while the leader has traffic.
constexpr const char* kSlowJob =
    R"({"action": "edit", "properties": {"seen": "yes"}, "then": "reprocess", "filter": {"queue": "error"}})";
constexpr int kFailedOrders = 160;

std::string orders_and_noise(const Target& target) {
  return api::orders_to("'a'") + api::http_output("a", target, "ordered = true") +
         "[input.noise]\ntype = 'http'\nto = 'bin'\n[output.bin]\ntype = 'sink'\n";
}

// Leaves the orders in the Error Queue, and their output stopped.
api::Ids fail_orders(const Gateway& node, Target& target) {
  target.behave(answer(422));
  api::Ids ids;
  for (int i = 0; i < kFailedOrders; ++i) ids.push_back(node.post("/in/orders"));
  node.await_count("error", kFailedOrders);
  node.api("/api/components/a/stop", "POST");
  target.behave(answer(200));
  return ids;
}

LoadGenerator noise_at(const Gateway& node) { return {node.intake(), {.method = "POST", .path = "/in/noise"}, 1}; }

std::string start_job_at(const Gateway& node, const std::string& order) {
  return "/api/jobs/" + node.api("/api/jobs", "POST", order).at("id").get<std::string>();
}

void await_job_done(const Gateway& node, const std::string& job, int at_least) {
  require(eventually([&] { return node.api(job).at("done") >= at_least; }), "the job is at " + node.api(job).dump());
}

// Starts the slow job, and does something once its first slice is done.
std::string interrupt_slow_job(const Gateway& node, const Gateway& watcher, const std::function<void()>& interrupt) {
  const LoadGenerator noise = noise_at(node);
  noise.await(1);
  std::string job = start_job_at(node, kSlowJob);
  await_job_done(watcher, job, 16);
  interrupt();
  return job;
}

Json await_job_end(const Gateway& node, const std::string& job) {
  require(eventually([&] { return node.api(job).at("state") != "running"; }), "the job is at " + node.api(job).dump());
  return node.api(job);
}

void expect_each_order_once(const Gateway& node, const std::string& job, const Target& target, const api::Ids& ids) {
  const Json ended = await_job_end(node, job);
  EXPECT_EQ(ended.at("state"), "done") << ended;
  for (const char* count : {"matched", "done"}) EXPECT_EQ(ended.at(count), ids.size()) << ended;
  node.api("/api/components/a/start", "POST");
  api::await_component(node, "a", "queued", 0);
  api::Ids replayed;
  for (const Request& request : target.requests(ids.size())) replayed.push_back(request.id());
  EXPECT_EQ(replayed, ids);
}

bool has_job_files(const Gateway& node) {
  std::error_code no_folder;
  const std::filesystem::directory_iterator files(node.data("jobs"), no_folder);
  return files != std::filesystem::directory_iterator();
}

TEST_F(Cluster, AJobOutlivesTheLeaderAndItsDisk) {
  configure(orders_and_noise(target));
  join_both();
  Node &lost = leader(), &heir = follower();
  const api::Ids ids = fail_orders(lost.gateway, target);
  const std::string job = interrupt_slow_job(lost.gateway, heir.gateway, [&] { lost.lose_machine(); });
  expect_each_order_once(heir.gateway, job, target, ids);
  EXPECT_TRUE(eventually([&] { return heir.gateway.api(job).at("outcome").at("queued") == 0; }));
  EXPECT_TRUE(eventually([&] { return !has_job_files(heir.gateway); }));

  // Only a job that could have acted on the lost node's history fails for the lack of it.
  EXPECT_EQ(api::ended_job(heir.gateway, {{"action", "cancel"}, {"filter", {{"output", "a"}}}}).at("state"), "done");
  const Json partial = api::ended_job(heir.gateway, {{"action", "delete"}, {"filter", {{"output", "a"}}}});
  EXPECT_EQ(partial.at("state"), "failed");
  EXPECT_THAT(partial.at("last_error").get<std::string>(), HasSubstr(lost.admin_address()));
}

TEST_F(Cluster, AJobWaitsForTheBrokerAndProbesDoNot) {
  TcpProxy link({.port = broker.port()});
  configure(orders_and_noise(target), broker_url(link.port(), host));
  first.join();
  leader();
  const api::Ids ids = fail_orders(one, target);
  const std::string job = interrupt_slow_job(one, one, [&] {
    link.swallow_after(0);
    link.await_swallowing();
    for (const char* path : {"/healthz", "/readyz", "/metrics"})
      EXPECT_FALSE(one.admin(path).has("X-SAFE-Unanswered")) << path;
    link.refuse_connections();
    link.close_connections();
  });
  EXPECT_THAT(one.admin("/api/jobs", "POST", kSlowJob), api::IsRefusal(503, "may yet run"));
  EXPECT_EQ(one.api("/api/status").at("leader"), nullptr);
  link.pass_all();
  first.await_ready();
  expect_each_order_once(one, job, target, ids);
  EXPECT_TRUE(eventually([&] { return one.api(job).at("outcome").at("delivered") == kFailedOrders; }));
  one.stop();
}

TEST_F(Cluster, JobsAndOperatorsAtTwoNodesSendACopyOnce) {
  join_both();
  target.behave(answer(500));
  const api::Ids ids = one.submit_many(40, {.target = target.url()});
  one.await_count("error", 40);
  target.behave(answer(200));
  const auto at_both = [&](const auto& call) {
    auto other = std::async(std::launch::async, [&] { return call(two); });
    const auto own = call(one);
    return std::vector{own, other.get()};
  };
  for (size_t i = 0; i < 10; ++i) {
    const std::string path = "/api/messages/" + ids[i] + "/reprocess";
    EXPECT_THAT(at_both([&](const Gateway& node) { return node.admin(path, "POST").status; }),
                testing::UnorderedElementsAre(200, 409));
  }
  const auto done_by_two_jobs = [&](Json order) {
    order["as_of"] = one.api("/api/jobs/preview", "POST", order.dump()).at("as_of");
    const auto done = at_both([&](const Gateway& node) { return api::ended_job(node, order).at("done").get<int>(); });
    api::await_component(one, "forward", "queued", 0);
    return done[0] + done[1];
  };
  EXPECT_EQ(done_by_two_jobs({{"action", "reprocess"}, {"filter", {{"queue", "error"}}}}), 30);
  EXPECT_EQ(target.count(), 80U);

  // Each of these is history of only one node.
  two.submit_many(20, {.target = target.url(), .body = "needle"});
  ASSERT_TRUE(eventually([&] { return api::ids_found(one, "state=finished&text=needle").size() == 20; }));
  EXPECT_EQ(done_by_two_jobs({{"action", "resend"}, {"filter", {{"text", "needle"}}}}), 20);
  EXPECT_EQ(target.count(), 120U);
  EXPECT_TRUE(eventually([&] { return one.api("/api/jobs") == two.api("/api/jobs"); }));
  EXPECT_EQ(two.api("/api/jobs").size(), 4U);
  EXPECT_EQ(two.api("/api/jobs").at(0).at("filter").at("text"), "...");
}

TEST_F(Cluster, TakesOverAGatewaysJobsAndLetsAFollowerCancelThem) {
  one.options.config = "admin.token = '" + one.options.admin_token + "'\n" + orders_and_noise(target);
  one.start();
  const std::string oldest = start_job_at(one, R"({"action": "cancel", "all": true})");
  await_job_end(one, oldest);
  const api::Ids ids = fail_orders(one, target);
  std::string job = interrupt_slow_job(one, one, [&] { one.stop(); });
  // A cluster keeps no more jobs than one gateway does.
  Json record = Json::parse(read_file(one.data("jobs/" + oldest.substr(oldest.rfind('/') + 1) + ".json")));
  for (int number = 1; number < 100; ++number) {
    record.update({{"number", number}, {"started", record.at("started").get<int64_t>() + 1}});
    const std::string digits = (std::ostringstream() << std::hex << number).str();
    std::ofstream(one.data("jobs/job-" + std::string(16 - digits.size(), '0') + digits + ".json")) << record;
  }
  configure(orders_and_noise(target));
  join_both();
  ASSERT_TRUE(eventually([&] { return two.admin(job).status == 200; }));
  expect_each_order_once(two, job, target, ids);
  EXPECT_TRUE(eventually([&] { return two.admin(oldest).status == 404 && !has_job_files(one); }));
  EXPECT_EQ(two.api("/api/jobs").size(), 100U);

  const Gateway &leading = leader().gateway, &following = follower().gateway;
  leading.api("/api/components/forward/stop", "POST");
  leading.submit_many(1000, {.target = target.url()});
  const LoadGenerator noise = noise_at(leading);
  noise.await(1);
  job = start_job_at(following, R"({"action": "edit", "body": "new", "filter": {"output": "forward"}})");
  EXPECT_EQ(following.api(job + "/cancel", "POST").at("cancelled"), true);
  const Json ended = await_job_end(leading, job);
  EXPECT_EQ(ended.at("cancelled"), true);
  EXPECT_LT(ended.at("done"), 1000);
}

TEST_F(Cluster, NodesTellWhichLeadsAndWhichIsMissingFromTheirPeers) {
  const std::string peer = ", 'http://" + second.admin_address() + "'";
  one.options.config.erase(one.options.config.find(peer), peer.size());
  first.join();
  leader();
  second.join();
  for (const Gateway* node : {&one, &two}) {
    EXPECT_TRUE(eventually([&] {
      const Json status = node->api("/api/status");
      return status.at("leader") == "one" && status.at("nodes") == Json::array({"one", "two"});
    }));
    EXPECT_EQ(node->metric("leader"), node == &one ? 1 : 0);
  }
  EXPECT_THAT(api::command(one, {"status"}, {{"SAFEGATE_ADMIN_TOKEN", one.admin_token()}}).output,
              testing::AllOf(HasSubstr("one (leader), two"), HasSubstr("cluster.peers lacks the node two")));
  EXPECT_EQ(one.admin("/api/components").header("X-SAFE-Unanswered"), "two");
  EXPECT_FALSE(two.admin("/api/components").has("X-SAFE-Unanswered"));
  EXPECT_EQ(two.api("/api/health").at("ok"), true);
  EXPECT_THAT(api::ended_job(two, {{"action", "resend"}, {"all", true}}).at("last_error").dump(), HasSubstr("two"));
}

}  // namespace
}  // namespace safegate::test
