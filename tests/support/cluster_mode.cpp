#include "support/cluster_mode.h"

#if __has_include(<rabbitmq-c/amqp.h>)
#include <rabbitmq-c/amqp.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp.h>
#include <amqp_tcp_socket.h>
#endif
#include <gtest/gtest.h>

#include <cstdlib>
#include <deque>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/paths.h"
#include "support/servers.h"

namespace safegate::test {
namespace {

constexpr int kWorkQueueCount = 8;
constexpr amqp_channel_t kChannel = 1;

// The broker syncs each step of making or deleting a stream, and no test here needs that to reach a disk.
std::string folder_in_memory() {
  std::error_code error;
  const bool has_room = std::filesystem::space("/dev/shm", error).available > uintmax_t{4} << 30;
  return !error && has_room ? "/dev/shm" : "";
}

// The broker of all ScratchClusters. It is asked over AMQP, since the management API's counts are seconds old.
class SharedBroker {
 public:
  SharedBroker() {
    require(amqp_socket_open(amqp_tcp_socket_new(connection_.get()), "127.0.0.1", server.port()) == AMQP_STATUS_OK,
            "the broker cannot be reached");
    amqp_login(connection_.get(), "/", 0, AMQP_DEFAULT_FRAME_SIZE, 0, AMQP_SASL_METHOD_PLAIN, "lab", "lab-secret");
    require(amqp_channel_open(connection_.get(), kChannel) != nullptr, "the broker has refused the login");
  }

  // A queue that is missing has no readers.
  size_t readers(const std::string& queue) {
    const auto* answer = amqp_queue_declare(connection_.get(), kChannel, amqp_cstring_bytes(queue.c_str()), 1, 0, 0, 0,
                                            amqp_empty_table);
    if (answer != nullptr) return answer->consumer_count;
    amqp_channel_close_ok_t agreed{};
    amqp_send_method(connection_.get(), kChannel, AMQP_CHANNEL_CLOSE_OK_METHOD, &agreed);
    require(amqp_channel_open(connection_.get(), kChannel) != nullptr, "the broker has closed the connection");
    return 0;
  }

  // Purges the cluster's work queues, and deletes the streams of its log.
  void empty(const std::string& cluster) {
    for (const nlohmann::json& each : server.manage("GET", "queues?disable_stats=true&columns=name")) {
      const std::string queue = each.at("name");
      const auto is = [&](const char* start) { return queue.starts_with(cluster + ".v2." + start); };
      const amqp_bytes_t name = amqp_cstring_bytes(queue.c_str());
      if (is("work.")) {
        require(amqp_queue_purge(connection_.get(), kChannel, name) != nullptr, "cannot purge " + queue);
      } else if (is("index") || is("log.") || is("snapshot.")) {
        require(amqp_queue_delete(connection_.get(), kChannel, name, 0, 0) != nullptr, "cannot delete " + queue);
      }
    }
  }

  RabbitServer server{folder_in_memory()};
  std::deque<std::string> free_names;
  size_t names_made = 0;

 private:
  std::unique_ptr<amqp_connection_state_t_, int (*)(amqp_connection_state_t)> connection_{amqp_new_connection(),
                                                                                          amqp_destroy_connection};
};

std::optional<SharedBroker> shared_broker;

struct BrokerOwner : testing::Environment {
  void TearDown() override { shared_broker.reset(); }
};

std::string work_queue_of(const std::string& cluster, int number) {
  return cluster + ".v2.work." + std::to_string(number);
}

}  // namespace

bool in_cluster_mode() { return std::getenv("E2E_CLUSTER") != nullptr; }

std::vector<ClusterException> cluster_exceptions() {
  std::vector<ClusterException> exceptions;
  std::istringstream lines(read_file(std::string(paths.source) + "/tests/e2e/cluster_exceptions.txt"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with('[')) {
      exceptions.push_back({line.substr(1, line.size() - 2), {}});
    } else if (!line.empty() && !line.starts_with('#')) {
      require(!exceptions.empty(), line + " belongs to no exception");
      exceptions.back().patterns.push_back(line);
    }
  }
  return exceptions;
}

void prepare_cluster_mode() {
  if (!in_cluster_mode()) return;
  testing::AddGlobalTestEnvironment(new BrokerOwner);
  std::string filter = GTEST_FLAG_GET(filter);
  if (filter.find('-') == std::string::npos) filter += '-';
  for (const ClusterException& exception : cluster_exceptions()) {
    for (const std::string& pattern : exception.patterns) filter += ":" + pattern;
  }
  GTEST_FLAG_SET(filter, filter);
}

// The name that was freed last is passed over, since the broker may still be reading what its node had sent.
ScratchCluster::ScratchCluster() {
  if (!shared_broker) shared_broker.emplace();
  std::deque<std::string>& free_names = shared_broker->free_names;
  if (free_names.size() < 2) {
    name_ = "cluster-" + std::to_string(++shared_broker->names_made);
    return;
  }
  name_ = free_names.front();
  free_names.pop_front();
  await_no_readers();
  shared_broker->empty(name_);
}

ScratchCluster::~ScratchCluster() { shared_broker->free_names.push_back(name_); }

std::string ScratchCluster::table() const {
  return "[cluster]\nname = '" + name_ + "'\nnode = 'only'\nbrokers = 'amqp://lab:lab-secret@" +
         shared_broker->server.endpoint().text() + "'\n";
}

size_t ScratchCluster::readers() const { return shared_broker->readers(work_queue_of(name_, kWorkQueueCount - 1)); }

void ScratchCluster::await_no_readers() const {
  for (int number = 0; number < kWorkQueueCount; ++number) {
    require(eventually([&] { return shared_broker->readers(work_queue_of(name_, number)) == 0; }),
            "a node still reads the work queues");
  }
}

}  // namespace safegate::test
