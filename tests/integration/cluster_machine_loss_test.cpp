// Three brokers, three gateways and HAProxy, as in examples/, lose machines under load.
#include <csignal>
#include <cstdio>
#include <deque>
#include <set>

#include "e2e/api_support.h"
#include "integration/cluster_support.h"
#include "support/paths.h"

namespace safegate::test {
namespace {

const std::string kSenderToken = "sender";

// One run of the bench harness, which goes on until it is told to stop.
class Sender {
 public:
  Sender(std::string name, const Endpoint& balancer, const std::vector<std::string>& options)
      : name_(std::move(name)), process_(command(balancer, options), folder_.path("report")) {}

  void stop_sending() { process_.signal(SIGTERM); }

  void expect_sound() {
    EXPECT_TRUE(eventually([&] { return process_.exit_code().has_value(); }));
    const std::string report = read_file(folder_.path("report"));
    ASSERT_EQ(process_.exit_code(), 0) << name_ << ": " << report;
    const Json ledger = Json::parse(report).at("ledger");
    std::printf("%s: %s\n", name_.c_str(), ledger.dump().c_str());
    EXPECT_GT(ledger.at("accepted"), 200) << name_;
    EXPECT_GT(ledger.at("failed_attempts"), 0) << name_;
  }

 private:
  static Command command(const Endpoint& balancer, const std::vector<std::string>& options) {
    Command command{{std::string(paths.gateway) + "-bench", "run", "--json", "--gateway", "http://" + balancer.text(),
                     "--token", kSenderToken, "--duration", "15m", "--settle", "90s", "--connections", "8"}};
    command.arguments.insert(command.arguments.end(), options.begin(), options.end());
    return command;
  }

  std::string name_;
  ScratchFolder folder_;
  Process process_;
};

struct ClusterProof : testing::Test {
  ClusterProof() {
    for (const char* name : {"rabbit-1", "rabbit-2", "rabbit-3"}) {
      brokers.emplace_back(mapper, name, brokers.empty() ? "" : "rabbit-1");
    }
    std::map<std::string, std::string> addresses = {{"bind :55672", "bind " + balancer.text()}};
    Environment environment = {{"SENDER_TOKEN", kSenderToken}, {"ADMIN_TOKEN", nodes[0].gateway.admin_token()}};
    for (size_t i = 0; i < 3; ++i) {
      const std::string number = std::to_string(i + 1);
      addresses["gw-" + number + ":9672"] = nodes[i].admin_address();
      addresses["gw-" + number + ":55672"] = nodes[i].intake_address();
      environment["BROKER_" + number] = broker_url(brokers[i].port());
    }
    const auto example = [&](const char* name) {
      return filled(read_file(std::string(paths.source) + name), addresses);
    };
    for (size_t i = 0; i < 3; ++i) {
      nodes[i].gateway.options.environment = environment;
      nodes[i].gateway.options.config =
          filled(example("/examples/cluster.toml"),
                 {{"[cluster]", "[cluster]\nnode = 'gw-" + std::to_string(i + 1) + "'"}}) +
          route_to(refusing.url(), "on_failure = 'backup'") +
          http_output("backup", "http://" + backup.text(), "retry = { max = -1, interval = '300ms' }");
      // The nodes start all at once, as those of a real cluster do.
      nodes[i].gateway.start();
    }
    for (const Node& node : nodes) node.await_ready();
    haproxy.emplace(
        Command{{"/usr/sbin/haproxy", "-db", "-f", folder.write("haproxy.cfg", example("/examples/haproxy.cfg"))}},
        folder.path("log"));
    require(eventually([&] {
              return run({{"curl", "-f", "--noproxy", "*", balancer.text() + "/readyz"}}).exit_code == 0;
            }),
            "HAProxy did not start");
  }

  // Sends messages that must end in the Error Queue, until this many more are acknowledged. So it also lets the load
  // run for a while, and only on a cluster that works.
  void send_failing(size_t count) {
    const Request request =
        Submission{
            .target = refusing.url(), .retries = 1, .interval = "600ms", .headers = {{"X-SAFE-Token", kSenderToken}}}
            .request();
    const size_t wanted = failing_ids.size() + count;
    const bool were_taken = eventually([&] {
      // Time is the input: it sets the rate of this sender.
      let_time_pass(40ms);
      const Response response = Client(balancer).exchange(request);
      if (response.status == 204) failing_ids.insert(response.id());
      return failing_ids.size() == wanted;
    });
    require(were_taken, "the cluster takes no messages");
  }

  ReservedPort balancer_port, backup_port;
  const Endpoint balancer{.port = balancer_port.number()}, backup{.port = backup_port.number()};
  Target refusing{answer(400)};
  PortMapper mapper;
  std::deque<RabbitServer> brokers;
  Node nodes[3];
  ScratchFolder folder;
  std::optional<Process> haproxy;
  std::set<std::string> failing_ids;
};

TEST_F(ClusterProof, LosesNothingWhenGatewaysAndBrokersDie) {
  std::deque<Sender> senders;
  using Options = std::vector<std::string>;
  senders.emplace_back("retries, callbacks and dedup keys", balancer,
                       Options{"--rate", "30", "--callbacks", "--dedup", "--fail", "20%"});
  senders.emplace_back("plain", balancer, Options{"--rate", "60", "--fail", "2%"});
  senders.emplace_back("order keys", balancer,
                       Options{"--rate", "30", "--order-keys", "8", "--fail", "10%", "--retry-interval", "50ms"});
  senders.emplace_back("a failure route", balancer,
                       Options{"--rate", "30", "--path", "/in/in", "--listen", backup.text(), "--fail", "10%"});
  send_failing(25);

  nodes[0].lose_machine();
  send_failing(25);
  nodes[0].join();

  brokers[0].kill();
  send_failing(25);
  brokers[0].start();
  send_failing(20);

  for (const size_t i : {1, 2}) brokers[i].kill();
  for (const Node& node : nodes) {
    EXPECT_TRUE(eventually([&] { return !node.is_ready(); }));
    EXPECT_EQ(node.gateway.offer({.target = refusing.url(), .headers = {{"X-SAFE-Token", kSenderToken}}}).status, 503);
  }
  for (const size_t i : {1, 2}) brokers[i].start();
  send_failing(20);

  for (Node& node : nodes) {
    node.gateway.stop();
    node.join();
    send_failing(10);
  }

  for (Sender& sender : senders) sender.stop_sending();
  for (Sender& sender : senders) sender.expect_sound();
  for (const std::string& id : failing_ids) {
    ASSERT_TRUE(eventually([&] { return nodes[0].gateway.state(id) == "error"; })) << id;
  }
  // Each node alone has the whole Error Queue.
  for (Node& node : nodes) node.gateway.kill();
  for (Node& node : nodes) {
    node.join();
    const api::Ids listed = api::ids_found(node.gateway, "queue=error");
    const std::set<std::string> errors(listed.begin(), listed.end());
    EXPECT_EQ(errors.size(), listed.size());
    EXPECT_TRUE(std::ranges::includes(errors, failing_ids)) << errors.size() << " of " << failing_ids.size();
    node.gateway.kill();
  }
}

}  // namespace
}  // namespace safegate::test
