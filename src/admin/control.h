#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "admin/application.h"
#include "admin/cluster.h"
#include "base/result.h"
#include "config/graph.h"
#include "engine/action.h"
#include "engine/destination.h"
#include "engine/flow.h"
#include "engine/metrics.h"
#include "engine/readiness.h"
#include "engine/store.h"

namespace safegate::admin {

// The mistakes in a configuration file, one sentence for each.
struct ConfigErrors {
  std::vector<std::string> messages;
};

// What came of reading the configuration file again.
struct ReloadResult {
  WallTime time;
  bool ok = false;
  // The warnings if it succeeded, and otherwise the mistakes.
  std::vector<std::string> messages;
};

// The running gateway, as the admin API sees it. The Gateway implements it. Any thread but a shard's may call, several
// at once.
class Control : public engine::Readiness {
 public:
  // These never block.
  virtual std::shared_ptr<const config::Graph> graph() const = 0;
  // Whether a component is stopped or, if the name is an origin or a flow's key, whether that is paused.
  virtual bool stopped(std::string_view name) const = 0;
  virtual engine::BreakerSummary breakers_of(std::string_view component) const = 0;
  virtual std::span<const engine::ShardMetrics> shard_metrics() const = 0;
  virtual const engine::SpanCounts& span_counts() const = 0;
  virtual TextMap<std::shared_ptr<const engine::SenderRefusals>> sender_refusals() const = 0;
  // The most that the stores may use now: storage.max_size, or what the disk allows.
  virtual uint64_t storage_limit() const = 0;
  virtual bool storage_full() const = 0;
  // Returns null unless the gateway is a node of a cluster. The other getters are about this node alone.
  virtual const Cluster* cluster() const = 0;
  // Whether this gateway does what must be done only once. One that is no node of a cluster always does.
  virtual bool is_leader() const = 0;
  // Returns the alerts that are raised.
  virtual std::vector<Alert> alerts() const = 0;
  virtual std::optional<ReloadResult> last_reload() const = 0;

  // These may read the stores. The destinations are those that are paused, have had traffic lately or have failed.
  virtual std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins) const = 0;
  // The flows are those that are paused or have had traffic lately, in the order of their keys.
  virtual std::vector<engine::FlowState> flows(const engine::KeyRange& keys) const = 0;
  // Returns the last day's counts, by component. A minute may come more than once, and its counts then add up.
  virtual TextMap<std::vector<engine::MinuteCounts>> throughput() const = 0;
  // Returns a webhooks input's first applications whose ids sort after `after`, in that order.
  virtual std::vector<WebhookApplication> applications(std::string_view input, std::string_view after,
                                                       size_t limit) const = 0;
  virtual std::optional<WebhookApplication> application(std::string_view input, std::string_view id_or_uid) const = 0;

  // These return once the change is on disk. There is a result for each selection, in their order.
  virtual std::vector<engine::ActionResult> apply(const engine::Action& action,
                                                  std::span<const engine::CopySelection> selections) = 0;
  // Whatever happened to a message before this call can be read from the MessageReader after it.
  virtual void await_commits() = 0;
  virtual Status apply_control(const std::string& component, engine::ControlChange::Kind kind) = 0;

  // Reads the configuration file again. Returns the warnings or, having changed nothing, the mistakes.
  virtual Result<std::vector<std::string>, ConfigErrors> reload() = 0;

 protected:
  ~Control() = default;
};

}  // namespace safegate::admin
