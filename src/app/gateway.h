#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "admin/control.h"
#include "admin/server.h"
#include "app/action_executor.h"
#include "app/address_file.h"
#include "app/alerts/monitor.h"
#include "app/configuration.h"
#include "app/late_failure_writer.h"
#include "app/listening_sockets.h"
#include "app/schedules/runner.h"
#include "app/shared_documents.h"
#include "app/webhook_applications.h"
#include "cluster/node.h"
#include "files/pollers.h"
#include "shard/shard.h"
#include "store/local_message_reader.h"
#include "store/space_allocator.h"
#include "tracing/exporter.h"
#include "webhooks/service.h"

namespace safegate::app {

// The running process: the data folder, the shards and the admin listener, wired together. serve() owns it, and starts
// and stops it on the main thread. Other threads call it as an admin::Control.
class Gateway final : public admin::Control {
 public:
  // The sockets must outlive the gateway.
  static Result<std::unique_ptr<Gateway>> start(const Options& options,
                                                std::shared_ptr<const Configuration> configuration,
                                                ListeningSockets& sockets);
  ~Gateway();

  std::shared_ptr<const Configuration> configuration() const;
  void summarise_outages() { shared_limits_.outages().summarise(); }

  // Turns /readyz to 503, and changes nothing else.
  void announce_stop() { stopping_ = true; }
  // Waits for what is under way, unless `cut_short` returns true first. That is called between checks, and should block
  // for a moment.
  void stop(Duration grace, const std::function<bool()>& cut_short);

  std::optional<std::string_view> why_not_ready() const override;
  std::shared_ptr<const config::Graph> graph() const override { return configuration()->graph; }
  bool stopped(std::string_view name) const override { return shared_limits_.is_stopped(name); }
  std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins) const override;
  std::vector<engine::FlowState> flows(const engine::KeyRange& keys) const override {
    return shared_limits_.flows(keys);
  }
  TextMap<std::vector<engine::MinuteCounts>> throughput() const override { return reader_->throughput(now()); }
  std::vector<admin::WebhookApplication> applications(std::string_view input, std::string_view after,
                                                      size_t limit) const override {
    return list_webhook_applications(webhooks_->catalog(), input, after, limit);
  }
  std::optional<admin::WebhookApplication> application(std::string_view input,
                                                       std::string_view id_or_uid) const override {
    return find_webhook_application(webhooks_->catalog(), input, id_or_uid);
  }
  engine::BreakerSummary breakers_of(std::string_view component) const override {
    return shared_limits_.component(component).breakers.summary();
  }
  std::span<const engine::ShardMetrics> shard_metrics() const override { return metrics_; }
  const engine::SpanCounts& span_counts() const override { return span_exporter_.counts(); }
  TextMap<std::shared_ptr<const engine::SenderRefusals>> sender_refusals() const override;
  uint64_t storage_limit() const override { return space_->limit(); }
  bool storage_full() const override { return space_->full(); }
  const admin::Cluster* cluster() const override { return node_ ? &*node_ : nullptr; }
  bool is_leader() const override { return !node_ || node_->leads(); }
  std::vector<admin::Alert> alerts() const override { return alert_monitor_->raised(); }
  std::optional<admin::ReloadResult> last_reload() const override;
  std::vector<engine::ActionResult> apply(const engine::Action& action,
                                          std::span<const engine::CopySelection> selections) override;
  void await_commits() override { executor_->await_commits(); }
  Status apply_control(const std::string& component, engine::ControlChange::Kind kind) override;
  Result<std::vector<std::string>, admin::ConfigErrors> reload() override;

 private:
  Gateway(Options options, std::shared_ptr<const Configuration> configuration, ListeningSockets& sockets);
  Status open();
  void make_shards(const shard::Settings& settings);
  webhooks::Service::Dependencies webhook_dependencies();
  void start_shards(std::vector<Descriptor> listeners);
  Result<std::shared_ptr<inputs::TcpSockets>> open_tcp_sockets(const config::Graph& wanted,
                                                               const config::Graph* running);
  std::vector<net::Address> addresses_with(const config::Graph& graph) const;
  files::Context::Dependencies poller_dependencies();
  void open_stores();
  void join_cluster();
  shard::Settings shard_settings(const Configuration& configuration) const;
  void publish_addresses(const Configuration& configuration);
  void note_reload(bool ok, std::vector<std::string> messages);
  void learn_of_recoveries();
  void stop_threads();

  const Options options_;
  // What cannot change without a restart comes from here.
  const std::shared_ptr<const Configuration> at_start_;
  mutable std::mutex configuration_mutex_;
  std::shared_ptr<const Configuration> configuration_;
  // configuration_mutex_ guards this too.
  std::optional<admin::ReloadResult> last_reload_;
  std::mutex reload_mutex_;
  // reload_mutex_ guards these once the admin listener runs.
  ListeningSockets& sockets_;
  std::atomic<bool> stopping_{false};
  net::Address intake_address_;
  net::Address admin_address_;
  uint64_t descriptors_per_shard_ = 0;

  std::unique_ptr<store::DataFolder> folder_;
  std::optional<AddressFile> address_file_;
  std::optional<store::LocalMessageReader> reader_;
  std::optional<store::SpaceAllocator> space_;
  mutable shard::SharedLimits shared_limits_;
  mutable std::once_flag waiting_lanes_read_;
  std::vector<engine::ShardMetrics> metrics_;
  mutable tracing::Exporter span_exporter_;
  std::optional<webhooks::Service> webhooks_;
  std::optional<shard::ConnectionBalancer> balancer_;
  std::vector<std::unique_ptr<shard::Shard>> shards_;
  std::optional<cluster::Node> node_;
  std::optional<ActionExecutor> executor_;
  std::optional<SharedDocuments> documents_;
  std::optional<LateFailureWriter> late_failures_;
  std::optional<AlertMonitor> alert_monitor_;
  std::optional<ScheduleRunner> schedules_;
  std::optional<files::Pollers> pollers_;
  std::unique_ptr<admin::Server> admin_;
};

}  // namespace safegate::app
