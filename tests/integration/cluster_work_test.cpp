// The messages that a cluster takes for its work queues, where they meet reloads, jobs and counts.
#include "e2e/api_support.h"
#include "e2e/tcp_support.h"
#include "integration/cluster_support.h"
#include "integration/tcp_proxy.h"

namespace safegate::test {
namespace {

TEST_F(Cluster, AFrameThatEndsAfterAReloadHasRemovedItsInputGoesToTheErrorQueue) {
  const ReservedPort port;
  const std::string without_input = one.options.config;
  one.options.config += tcp_input(port.number(), "main") + http_output("main", target.url());
  first.join();
  Stream sender = Stream::connect({.port = port.number()});
  const std::string late = mllp(hl7_message("2"));
  sender.send(mllp(hl7_message("1")) + late.substr(0, 10));
  EXPECT_THAT(read_mllp(sender), HasSubstr("MSA|AA|1"));
  one.await_count("finished", 1);
  reload_with(one, without_input);
  sender.send(late.substr(10));
  while (sender.receive()) {
  }
  // On a slow machine, the connection's grace may have ended before the frame did.
  one.await_count("error", sender.buffer.find("MSA|AA|2") != std::string::npos ? 1 : 0);
}

TEST_F(Cluster, AJobResendsMoreHistoryThanOneCommitTakes) {
  constexpr size_t kMessages = 10;
  const std::string body(1 << 20, 'x');
  join_both();
  one.submit_many(kMessages, {.target = target.url(), .body = body});
  one.await_count("finished", kMessages);
  const Json job = api::ended_job(one, {{"action", "resend"}, {"filter", {{"state", "finished"}}}});
  EXPECT_EQ(job.at("done"), kMessages) << job;
  api::await_component(one, "forward", "queued", 0);
  EXPECT_EQ(target.count(), 2 * kMessages);
  for (const Request& request : target.requests()) EXPECT_TRUE(request.body == body);
}

TEST_F(Cluster, AMessageOnItsWayFromTheBrokerIsCountedAndFound) {
  // A shard has this in the name of the connection on which it reads the work queues.
  TcpProxy link({.port = broker.port()}, "work reading");
  configure("", broker_url(link.port(), host));
  join_both();
  ASSERT_TRUE(eventually([&] { return broker.manage("GET", "consumers/" + host).size() > 32; }));
  for (int sent = 1; sent <= 4; ++sent) {
    one.submit({.target = target.url()});
    const Json status = two.api("/api/status");
    EXPECT_GE(status.at("pending").get<int>() + status.at("finished").get<int>(), sent) << status;
    one.await_count("finished", sent);
  }
  const std::string id = one.submit({.target = target.url(), .body = "needle"});
  EXPECT_THAT(api::ids_found(one, "text=needle"), testing::ElementsAre(id));
}

}  // namespace
}  // namespace safegate::test
