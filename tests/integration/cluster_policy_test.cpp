// A cluster on a broker whose policies match its queues.
#include "e2e/api_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

void set_policy(const Cluster& test, const Json& definition) {
  test.broker.manage("PUT", "policies/" + test.host + "/shared",
                     Json{{"pattern", ".*"}, {"apply-to", "queues"}, {"definition", definition}}.dump());
}

// Returns how many of some new messages the follower sends, which gets only those of the work queues.
long sent_by_follower(Cluster& test) {
  const size_t before = test.target.count();
  for (int i = 0; i < 32; ++i) (i % 2 == 0 ? test.one : test.two).submit({.target = test.target.url()});
  test.target.await(before + 32);
  return std::ranges::count(test.target.requests(before), test.name_of(test.follower()),
                            [](const Request& request) { return request.header("Node"); });
}

void await_warning(const Cluster& test, const std::string& words) {
  require(eventually([&] { return test.one.logged(words) && test.two.logged(words); }), "no node said: " + words);
}

TEST_F(Cluster, APolicyThatCouldLoseMessagesSendsThemThroughTheLogWithNo503) {
  name_nodes_to(target);
  set_policy(*this, {{"max-length", 2}, {"overflow", "drop-head"}});
  join_both();
  await_warning(*this, "sets overflow");
  EXPECT_EQ(sent_by_follower(*this), 0);

  set_policy(*this, {{"max-length", 2}, {"overflow", "reject-publish"}});
  EXPECT_TRUE(eventually([&] { return sent_by_follower(*this) > 0; }));

  set_policy(*this, {{"expires", 1000}});
  await_warning(*this, "sets expires");
  // The shards hear of the verdict a moment after it is logged.
  EXPECT_TRUE(eventually([&] { return sent_by_follower(*this) == 0; }));
}

TEST_F(Cluster, APolicyThatTrimsTheLogIsNamedAndLosesNothing) {
  set_policy(*this, {{"max-length-bytes", 20'000}, {"stream-max-segment-size-bytes", 10'000}});
  first.join();
  api::Ids ids;
  for (int i = 0; i < 12; ++i) {
    ids.push_back(
        one.submit({.target = target.url(), .headers = {{"X-SAFE-Delay", "1h"}}, .body = std::string(10'000, 'x')}));
  }
  broker.manage("DELETE", "policies/" + host + "/shared");
  second.join();
  EXPECT_TRUE(two.logged("max-age or max-length-bytes has removed"));
  two.await_count("pending", 12);
  first.lose_machine();
  EXPECT_THAT(api::ids_found(two, "state=pending"), testing::UnorderedElementsAreArray(ids));
}

}  // namespace
}  // namespace safegate::test
