// What a cluster keeps in the broker and on its nodes' disks, and what is left when either is lost.
#include "e2e/api_support.h"
#include "integration/cluster_support.h"
#include "support/fault_injector.h"

namespace safegate::test {
namespace {

TEST_F(Cluster, ASnapshotKeepsWhatWaitsBeyondEveryDiskAndLeavesOutWhatIsDeleted) {
  const std::string doomed = "a body that the cluster is to delete";
  target.behave(answer(500));
  configure("[storage]\nerase_within = '5s'\n");
  join_both();
  const Submission retried{.target = target.url(),
                           .retries = 1,
                           .interval = "1h",
                           .callback = callbacks.url(),
                           .headers = {{"X-SAFE-Dedup-Key", "d"}}};
  const std::string waiting = one.submit(retried), failed = two.submit({.target = target.url()});
  const std::string deleted = one.submit({.target = target.url(), .headers = {{"X-SAFE-Flow", "f"}}, .body = doomed});
  two.await_count("error", 2);
  two.await_events(waiting, "attempt");
  two.api("/api/components/callback/stop", "POST");
  ASSERT_TRUE(folder_has(broker.folder().path(), doomed) && folder_has(two.data(), doomed));

  two.stop();
  one.api("/api/messages/" + deleted, "DELETE");
  EXPECT_TRUE(eventually([&] { return !folder_has(broker.folder().path(), doomed); }));
  first.lose_machine();
  second.join();
  EXPECT_EQ(two.state(deleted), "");
  EXPECT_THAT(api::ids_found(two, "queue=error"), ElementsAre(failed));
  EXPECT_TRUE(eventually([&] { return !folder_has(two.data(), doomed); }));

  second.lose_machine();
  first.join();
  EXPECT_THAT(api::ids_found(one, "queue=error"), ElementsAre(failed));
  EXPECT_EQ(component_state(one, "callback"), "stopped");
  EXPECT_EQ(one.submit(retried), waiting);
  await_leaders_marker(one, target);
  target.behave(answer(200, "booked"));
  EXPECT_EQ(target.count(), 3U);
  one.api("/api/components/callback/start", "POST");
  api::act(one, waiting, "retry-now");
  EXPECT_EQ(callbacks.first().body, "booked");
  EXPECT_EQ(target.await(4)[3].header("X-SAFE-Attempt"), "2");
}

TEST_F(Cluster, StorageKeySealsWhatIsInTheBrokerAndANodeWithoutItSaysSo) {
  const std::string secret = "a body that the broker must not read";
  const std::string key = "[storage]\nkey = 'MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY='\n";
  one.options.config += key;
  first.join();
  one.await_state(one.submit({.target = target.url(), .body = secret}), "finished");
  const std::string id = one.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "1h"}}, .body = secret});
  EXPECT_FALSE(folder_has(broker.folder().path(), secret));

  two.start();
  EXPECT_TRUE(eventually([&] { return two.admin("/readyz").body.find("storage.key") != std::string::npos; }));
  EXPECT_EQ(two.offer({.target = target.url()}).status, 503);
  two.stop();
  one.stop();
  two.options.config += key;
  second.join();
  EXPECT_EQ(two.admin("/api/messages/" + id + "/body").body, secret);
}

TEST_F(Cluster, ADiskThatFillsBehindTheLogMeans503AndTheMessageIsSentOnce) {
  FaultInjector faults;
  one.options.environment = faults.environment();
  first.join();
  leader();
  const Submission keyed{.target = target.url(), .headers = {{"X-SAFE-Dedup-Key", "d"}}};
  faults->write_error = ENOSPC;
  EXPECT_EQ(one.offer(keyed).status, 503);
  faults->write_error = 0;
  Response answer;
  require(eventually([&] { return (answer = one.offer(keyed)).status == 204; }), "the node took no message");
  one.await_state(answer.id(), "finished");
  EXPECT_EQ(target.count(), 1U);
  one.stop();
}

TEST_F(Cluster, ALeaderWhoseDiskHangsGivesWayAndAnswers503) {
  FaultInjector faults;
  one.options.environment = faults.environment();
  first.join();
  leader();
  second.join();
  faults->hold_syncs = true;
  two.submit({.target = target.url(), .headers = {{"X-SAFE-Order-Key", "k"}}});
  target.await(1);
  EXPECT_TRUE(second.leads());
  EXPECT_THAT(one.admin("/readyz").body, HasSubstr("disk has not finished a write"));
  faults->hold_syncs = false;
  first.await_ready();
  await_leaders_marker(one, callbacks);
  EXPECT_EQ(target.count(), 1U);
  one.stop();
}

TEST_F(Cluster, VerifyMakesUpNoIdForAMessageWhoseStateIsDamaged) {
  target.behave(answer(500, "an answer to damage"));
  first.join();
  one.await_error(one.submit({.target = target.url()}));
  one.stop();
  damage_text(one.data(), "an answer to damage");
  const Json damage = Json::parse(run_safegate({"verify", "--json", "--data", one.data()}).output).at("damage").at(0);
  EXPECT_THAT(damage.at("what").get<std::string>(), HasSubstr("its state"));
  EXPECT_TRUE(damage.at("id").is_null()) << damage;
}

TEST_F(Cluster, ABodyMayBeLargerThanAnyMessageOfTheBroker) {
  const std::string body = random_bytes(size_t{17} << 20);
  configure("[ingress]\nmax_body = '32MiB'\n");
  join_both();
  follower().gateway.submit({.target = target.url(), .body = body});
  EXPECT_TRUE(target.first().body == body);
}

TEST_F(Cluster, AGatewayBringsWhatItHasWhenItJoinsAndTheLastNodeKeepsWhatIsLeft) {
  const std::string alone = "admin.token = '" + one.options.admin_token + "'", clustered = one.options.config;
  std::vector<std::string> sent;
  const auto submit_in_order = [&](const Gateway& node) {
    for (int i = 0; i < 3; ++i) {
      node.submit({.target = target.url(),
                   .retries = 100'000,
                   .headers = {{"X-SAFE-Order-Key", "k"}},
                   .body = sent.emplace_back(std::to_string(sent.size()))});
    }
  };
  const Submission failing{.target = target.url(), .headers = {{"X-SAFE-Dedup-Key", "d"}}};
  target.down();
  one.options.config = alone;
  one.start();
  submit_in_order(one);
  const std::string failed = one.submit(failing);
  one.await_error(failed);
  one.stop();

  one.options.config = clustered;
  second.join();
  first.join();
  submit_in_order(two);
  one.stop();
  EXPECT_EQ(two.count("pending"), 6);
  EXPECT_EQ(two.submit(failing), failed);
  two.stop();

  two.options.config = alone;
  two.start();
  submit_in_order(two);
  EXPECT_THAT(api::ids_found(two, "queue=error"), ElementsAre(failed));
  EXPECT_EQ(two.submit(failing), failed);
  target.up();
  two.await_count("pending", 0);
  EXPECT_EQ(bodies_at(target), sent);
  api::act(two, failed, "reprocess");
  two.await_state(failed, "finished");
}

TEST_F(Cluster, TheNodesRebuildALogThatTheBrokerHasLost) {
  target.behave(answer(400));
  join_both();
  const Submission keyed{.target = target.url(), .headers = {{"X-SAFE-Dedup-Key", "d"}}};
  const std::string failed = one.submit(keyed);
  two.await_error(failed);
  api::Ids waiting;
  const auto submit_to_each = [&] {
    for (const Gateway* node : {&one, &two}) {
      waiting.push_back(node->submit({.target = callbacks.url(), .headers = {{"X-SAFE-Delay", "1h"}}}));
    }
    // Both nodes have applied all of it once they have answered for the cluster.
    for (const Gateway* node : {&one, &two}) EXPECT_EQ(node->count("pending"), std::ssize(waiting));
  };
  const auto lose_log = [&](const std::function<void(const std::string&)>& lose) {
    const std::string stream = queues_named(".log.").at(0);
    const size_t logs[] = {one.log().size(), two.log().size()};
    lose(stream);
    const auto is_back = [](const Gateway& node, size_t from) {
      return node.log().find("this node is ready", from) != std::string::npos;
    };
    // Both nodes may begin an epoch, and the one that loses joins a second time.
    require(eventually([&] {
              return is_back(one, logs[0]) && is_back(two, logs[1]) && queues_named(".log.").size() == 1 &&
                     first.is_ready() && second.is_ready();
            }),
            "the nodes did not begin one new log");
    EXPECT_THAT(queues_named(".log."), Not(ElementsAre(stream)));
    submit_to_each();
  };
  submit_to_each();
  lose_log([&](const std::string& stream) { broker.manage("DELETE", "queues/" + host + "/" + stream); });
  lose_log([&](const std::string&) {
    broker.manage("DELETE", "vhosts/" + host);
    make_virtual_host();
  });

  for (Node* node : {&first, &second}) node->lose_machine();
  first.join();
  EXPECT_THAT(api::ids_found(one, "state=pending"), testing::UnorderedElementsAreArray(waiting));
  EXPECT_THAT(api::ids_found(one, "queue=error"), ElementsAre(failed));
  EXPECT_EQ(one.submit(keyed), failed);
  EXPECT_EQ(target.count() + callbacks.count(), 1U);
}

}  // namespace
}  // namespace safegate::test
