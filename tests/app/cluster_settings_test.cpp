#include "app/loading.h"

namespace safegate::app {
namespace {

TEST(ClusterSettings, AreReadAsPeopleTypeThem) {
  const Reading reading = load_text(R"(
    [cluster]
    brokers = [" AMQPS://me:p%40ss@Rabbit-1/live ", "amqp://[::1]:5000"]
    node = " GW-1 "
    peers = "HTTPS://gw-2:9672/"
  )");
  ASSERT_THAT(reading.errors, testing::IsEmpty());
  const cluster::Settings& settings = *reading.configuration->cluster;
  EXPECT_THAT(settings.brokers,
              testing::ElementsAre(cluster::BrokerAddress{"rabbit-1", 5671, true, "me", "p@ss", "live"},
                                   cluster::BrokerAddress{"::1", 5000, false, "guest", "guest", "/"}));
  EXPECT_EQ(settings.node, "gw-1");
  EXPECT_THAT(settings.peers, testing::ElementsAre("https://gw-2:9672"));
  EXPECT_FALSE(load_text("").configuration->cluster);
}

TEST(ClusterSettings, NameEachMistakeAndQuoteNoPassword) {
  using testing::HasSubstr;
  const Reading reading = load_text(R"(
    [cluster]
    brokers = ["http://me:hush@rabbit-1"]
    node = "gw 1"
    peers = ["http://me:hush@gw-2:9672/api"]
  )");
  EXPECT_THAT(reading.errors, testing::ElementsAre(HasSubstr("amqp:// or amqps://"), HasSubstr("cluster.node"),
                                                   HasSubstr("no login or path")));
  EXPECT_THAT(reading.errors, testing::Each(testing::Not(HasSubstr("hush"))));
  EXPECT_THAT(load_text("[cluster]\nnode = 'a'\nbrokers = []").errors,
              testing::ElementsAre(HasSubstr("at least one broker")));
}

}  // namespace
}  // namespace safegate::app
