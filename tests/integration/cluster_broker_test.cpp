// A cluster whose broker is out of reach, or does not take what it is given.
#include "e2e/routing_support.h"
#include "integration/cluster_support.h"

namespace safegate::test {
namespace {

TEST_F(Cluster, ABlockedBrokerMeans503AndRepeatsNoAttempt) {
  target.hold();
  first.join();
  const std::string id = one.submit({.target = target.url()});
  target.await(1);
  // The broker is shared, so nothing may end the test between these two calls.
  broker.control({"set_disk_free_limit", "1000000GB"});
  const bool noticed = eventually([&] { return one.admin("/readyz").body.find("blocked") != std::string::npos; });
  const Response refusal = one.offer({.target = target.url()});
  target.release();
  broker.control({"set_disk_free_limit", "1MB"});
  EXPECT_TRUE(noticed);
  EXPECT_EQ(refusal.status, 503);
  EXPECT_THAT(refusal.body, HasSubstr("short of memory or disk"));

  first.await_ready();
  one.await_state(id, "finished");
  one.await_state(one.submit({.target = target.url()}), "finished");
  EXPECT_EQ(target.count(), 2U);
}

TEST_F(Cluster, ABrokerThatFallsSilentMeans503UntilTheNodeHasReconnected) {
  TcpProxy proxy(broker.endpoint());
  configure("", broker_url(proxy.port(), host));
  first.join();
  one.await_state(one.submit({.target = target.url()}), "finished");
  proxy.swallow_after(0);
  EXPECT_EQ(one.offer({.target = target.url()}).status, 503);
  EXPECT_TRUE(eventually([&] { return !first.is_ready(); }));
  proxy.pass_all();
  first.await_ready();
  one.await_state(one.submit({.target = target.url()}), "finished");
}

TEST_F(Cluster, BrokersAndPeersMustShowATrustedCertificate) {
  const std::string url = broker_url(broker.tls_port(), host, "amqps");
  const std::string plain = "http://" + second.admin_address(), secure = "https://" + second.admin_address();
  const auto use_tls = [&](const std::string& trust) {
    configure(trust, url);
    one.options.config = filled(one.options.config, {{plain, secure}});
    two.options.config.insert(0, tls_setting("admin.tls", broker.authority().issue()));
  };
  use_tls(broker.trust());
  two.start();
  use_tls("");
  one.start();
  EXPECT_TRUE(eventually([&] { return one.logged("certificate"); }));
  EXPECT_EQ(one.offer({.target = target.url()}).status, 503);
  EXPECT_THAT(one.admin("/api/status").header("X-SAFE-Unanswered"), HasSubstr(secure));
  EXPECT_FALSE(one.logged("lab-secret"));
  one.stop();

  // With the first node away, the message can end only on the second.
  const std::string body = random_bytes(900'000);
  Response answer;
  require(eventually([&] { return (answer = two.offer({.target = target.url(), .body = body})).status == 204; }),
          "the second node took no message");
  EXPECT_TRUE(target.first().body == body);
  use_tls(broker.trust());
  first.join();
  one.await_state(answer.id(), "finished");
  EXPECT_FALSE(one.admin("/api/status").has("X-SAFE-Unanswered"));
}

}  // namespace
}  // namespace safegate::test
