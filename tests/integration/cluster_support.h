#pragma once

#include <filesystem>

#include "integration/output_support.h"

// The fixture of the cluster tests, which owns their nodes and targets. Call it on the test's own thread.
namespace safegate::test {

inline std::string broker_url(int port, const std::string& virtual_host = "%2F", const std::string& scheme = "amqp") {
  return scheme + "://lab:lab-secret@127.0.0.1:" + std::to_string(port) + "/" + virtual_host;
}

// Unlike any_file_has(), this bears with a running server that removes folders meanwhile.
inline bool folder_has(const std::string& folder, const std::string& text) {
  return run({{"grep", "-rqsF", text, folder}}).exit_code == 0;
}

// A gateway that keeps its ports from one start to the next, so that peers and a balancer can name it.
class Node {
  ReservedPort intake_port_, admin_port_;

 public:
  Node() {
    gateway.options.flags = {"--listen", intake_address(), "--admin-listen", admin_address(),
                             "--data",   gateway.data(),   "--shards",       "2"};
  }

  std::string intake_address() const { return Endpoint{.port = intake_port_.number()}.text(); }
  std::string admin_address() const { return Endpoint{.port = admin_port_.number()}.text(); }

  bool is_ready() const { return gateway.admin("/readyz").status == 200; }
  void await_ready() const {
    require(eventually([this] { return is_ready(); }), "the node did not get ready");
  }
  void join() {
    gateway.start();
    await_ready();
  }
  void lose_machine() {
    gateway.kill();
    std::filesystem::remove_all(gateway.data());
  }
  bool leads() { return gateway.running() && gateway.metric("leader") == 1; }

  Gateway gateway{{.admin_token = "the-token-of-every-node", .bare = true, .start = false}};
};

// Two nodes, which a test starts, in a virtual host of its own on the suite's one broker.
struct Cluster : testing::Test {
  static void TearDownTestSuite() { shared.reset(); }
  static RabbitServer& started() { return shared ? *shared : shared.emplace(); }

  Cluster() {
    make_virtual_host();
    configure("");
  }
  void TearDown() override {
    for (Gateway* gateway : {&one, &two}) {
      if (gateway->running() && !HasFailure()) gateway->stop();
    }
    broker.manage("DELETE", "vhosts/" + host);
  }

  void make_virtual_host() const {
    broker.manage("PUT", "vhosts/" + host, "{}");
    broker.manage("PUT", "permissions/" + host + "/lab", R"({"configure": ".*", "write": ".*", "read": ".*"})");
  }
  // Sets both nodes' configuration. `more` is added after the keys of [cluster].
  void configure(const std::string& more, const std::string& url = "") {
    for (Node* node : {&first, &second}) {
      node->gateway.options.config = "admin.token = '" + one.options.admin_token + "'\n[cluster]\nnode = '" +
                                     name_of(*node) + "'\nbrokers = '" +
                                     (url.empty() ? broker_url(broker.port(), host) : url) + "'\npeers = ['http://" +
                                     first.admin_address() + "', 'http://" + second.admin_address() + "']\n" + more;
    }
  }
  // Makes each node give its name, in the header Node, with all that it sends to the target.
  void name_nodes_to(const Target& receiver) {
    for (Node* node : {&first, &second}) {
      node->gateway.options.config +=
          "\n[destination.'" + receiver.origin() + "']\nheaders = { Node = '" + name_of(*node) + "' }\n";
    }
  }
  std::string name_of(const Node& node) const { return &node == &first ? "one" : "two"; }
  void join_both() {
    first.join();
    second.join();
  }
  // These wait until a running node leads.
  Node& leader() {
    bool first_leads = false;
    require(eventually([&] { return (first_leads = first.leads()) != second.leads(); }), "no one node leads");
    return first_leads ? first : second;
  }
  Node& follower() { return &leader() == &first ? second : first; }
  // Returns once the leader has sent a marker (see markers.h), and so all that was due for the target before it.
  static void await_leaders_marker(const Gateway& node, const Target& receiver, Headers headers = {}) {
    headers.insert(headers.end(), {{"X-SAFE-Delay", "1ms"}, {"X-SAFE-Wait", "2m"}});
    const Response answer = node.offer({.target = receiver.url(), .headers = headers, .body = kMarkerBody});
    require(answer.status == 200, "the marker was not sent: " + answer.body);
  }

  // Returns the names of the broker's queues and streams that have `part` in them.
  std::vector<std::string> queues_named(const std::string& part) const {
    std::vector<std::string> names;
    for (const Json& queue : broker.manage("GET", "queues/" + host + "?disable_stats=true")) {
      if (const std::string name = queue.at("name"); name.find(part) != std::string::npos) names.push_back(name);
    }
    return names;
  }

  static inline std::optional<RabbitServer> shared;
  RabbitServer& broker = started();
  const std::string host = testing::UnitTest::GetInstance()->current_test_info()->name();
  Target target, callbacks;
  Node first, second;
  Gateway &one = first.gateway, &two = second.gateway;
};

}  // namespace safegate::test
