#pragma once

#include <future>
#include <map>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "engine/placement.h"
#include "engine/readiness.h"
#include "inputs/http_intake.h"
#include "inputs/tcp_intake.h"
#include "net/loop.h"
#include "outputs/common/context.h"
#include "outputs/tcp/tcp_client.h"
#include "shard/connection_balancer.h"
#include "shard/scheduler.h"
#include "shard/shard_forwarder.h"
#include "webhooks/api_intake.h"

namespace safegate::shard {

// What a shard takes from the configuration, at the start and at each reload.
struct Settings {
  inputs::Settings ingress;
  std::shared_ptr<const config::Graph> graph;
  std::shared_ptr<const net::AddressPolicy> policy;
  std::shared_ptr<const outputs::CredentialTable> credentials;
  std::shared_ptr<const tracing::Tracer> tracer;
  // The listening sockets that are new. The first shard takes them, since it runs every tcp input and every tcp
  // output's connections.
  std::shared_ptr<inputs::TcpSockets> tcp_sockets;
};

// One core's work, on a thread of its own: a listener, the connections both ways, and a scheduler for each of its
// stores. The Gateway owns it, and sets it up and starts it from one thread. After that, any other thread may call.
class Shard final : private engine::Intake {
 public:
  // All of these must outlive the shard.
  struct Dependencies {
    SharedLimits& shared_limits;
    const engine::Readiness& readiness;
    engine::ShardMetrics& metrics;
    engine::LateFailureSink late_failures;
    webhooks::Service& webhooks;
    ConnectionBalancer* balancer;  // Null where the kernel spreads the connections.
  };

  Shard(Dependencies deps, const Settings& settings, const http::ClientSettings& client,
        std::vector<net::Address> name_servers, uint32_t sockets);

  // The shard's stores notify this when they have answers to poll.
  EventNotifier& notifier() { return loop_.notifier(); }
  // These two serve a store that runs on the shard's loop. Call them only before start().
  net::Loop& loop() { return loop_; }
  net::Resolver& resolver() { return resolver_; }
  // New messages without a key go to the shard's store with the lowest number.
  void add_store(uint32_t number, std::unique_ptr<engine::Store> store);
  // The shards must outlive this one's thread.
  void start(std::vector<Descriptor> listeners, std::span<const std::unique_ptr<Shard>> shards,
             engine::Placement placement);

  // Returns once the settings are in force on the shard's thread.
  void configure(const Settings& settings);
  // Waits for the shard's resolver. Returns no addresses for a name that does not resolve within the limit.
  std::vector<net::Ip> look_up(const std::string& host, Duration limit);
  // Runs the task on the shard's thread.
  void post(uint32_t store, std::function<void(Scheduler&)> task);

  // Stops starting attempts, and goes on taking messages. The result is ready once no attempt is in flight.
  std::future<void> end_attempts();
  // Stops taking messages, and goes on making attempts. The result is ready once every sender has had its answer.
  std::future<void> end_intake();
  // Stops taking messages and starting attempts. The result is ready once what was under way has ended and is on disk,
  // or soon after `grace_ends`.
  std::future<void> wind_down(Instant grace_ends);
  // Call this on the first shard, once all have wound down. The result is ready once no message that a tcp output has
  // sent can still fail.
  std::future<void> wind_down_tcp_outputs();
  // Call this on the first shard. The tcp outputs' present connections close once they are idle.
  void retire_tcp_connections() {
    loop_.post([this] { tcp_client_->retire_connections(); });
  }
  // Returns once the tcp outputs' connections have closed, and have reported what they did not deliver.
  void stop_tcp_outputs();
  // A lane may wake other shards as it is destroyed. So stop every shard, then close every one's stores, and only then
  // destroy any.
  void stop();
  void close_stores();

 private:
  struct OwnedStore {
    std::unique_ptr<engine::Store> store;
    std::unique_ptr<Scheduler> scheduler;
  };

  void accept(std::shared_ptr<Content> content, engine::EnqueueOptions enqueue_options,
              engine::CommitListener& commit_listener, uint64_t request_id) override;
  uint32_t store_for(const Content& content, const engine::EnqueueOptions& enqueue_options) const;
  void open_routes(const Settings& settings);
  void configure_sockets(const Settings& settings);
  bool take_turn();
  bool end_turn();
  void wind_down_schedulers();
  void close_intake();
  bool has_senders() const { return !intake_closed_ || (tcp_intake_ && tcp_intake_->has_connections()); }
  void check_attempts_ended();
  void check_wound_down();

  Dependencies deps_;
  net::Loop loop_;
  net::Resolver resolver_;
  const Clock clock_{};
  SendBudget budget_;
  Settings first_settings_;

  // The last table is in force. The others are kept while attempts that began under them are in flight.
  std::vector<std::shared_ptr<const OpenOutputs>> routes_;
  TextMap<const SharedComponent*> inputs_;
  std::map<uint32_t, OwnedStore> stores_;
  std::span<const std::unique_ptr<Shard>> shards_;
  engine::Placement placement_;
  std::optional<ShardForwarder> forwarder_;
  std::optional<outputs::Context> context_;
  std::optional<webhooks::ApiIntake> webhook_intake_;
  std::optional<inputs::HttpIntake> intake_;
  outputs::StrayReplyCounter strays_{deps_.metrics};
  // Only the first shard uses these.
  std::optional<outputs::TcpClient> tcp_client_;
  std::optional<inputs::TcpIntake> tcp_intake_;

  size_t number_in_balancer_ = 0;
  size_t connections_told_to_balancer_ = 0;

  bool schedulers_wind_down_ = false;
  std::optional<std::promise<void>> attempts_ended_;
  std::optional<std::promise<void>> intake_ended_;
  bool intake_closes_ = false;
  std::optional<std::promise<void>> wound_down_;
  bool intake_closed_ = false;
  Instant grace_ends_;
  Timer grace_timer_{[] {}};
  std::thread thread_;
};

}  // namespace safegate::shard
