#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/thread_pool.h"
#include "config/graph.h"
#include "engine/action.h"
#include "engine/message_reader.h"
#include "inputs/settings.h"
#include "net/address_policy.h"
#include "store/list_slices.h"
#include "store/settings.h"
#include "webhooks/catalog.h"
#include "webhooks/endpoint_monitor.h"
#include "webhooks/task_runner.h"

namespace safegate::webhooks {

// What the webhooks inputs take from the configuration, at the start and at each reload.
struct Environment {
  // Returns how long the input's finished messages are kept.
  Duration history_at(const config::Component& input) const;

  std::shared_ptr<const config::Graph> graph;
  net::AddressPolicy::Shared policy;
  inputs::Settings ingress;
  store::Settings storage;
};

// What all shards share of the webhooks inputs: the catalog, and the threads that wait for the disk in their place. The
// Gateway owns it. Any thread may call, and the shards must run from start() until stop() has returned.
class Service {
 public:
  // The folder must outlive the service. Of the functions, a shard may call only limit_flow.
  struct Dependencies {
    const store::DataFolder& folder;
    // These two also give the finished messages that only other nodes of a cluster have.
    std::function<std::optional<Message>(const MessageId&, engine::ReadDepth)> find;
    std::function<store::ListSlice(const store::ListPeriod&, size_t limit)> read_list;
    std::function<std::vector<net::Ip>(const std::string& host, Duration limit)> look_up;
    std::function<bool()> is_full;
    Catalog::Commit commit;
    std::function<std::vector<engine::ActionResult>(const engine::Action&, std::span<const engine::CopySelection>)>
        apply;
    std::function<void(const Owner&, const FlowLimits&)> limit_flow;
    std::function<void(const std::vector<Owner>&)> close_breakers;
    // These are as in admin::Control and admin::Cluster. A gateway that is in no cluster leads, and waits for nothing.
    std::function<bool()> is_leader;
    std::function<bool()> catch_up;
    std::function<void()> await_peers;
  };

  // Each kind of work has threads of its own, so that neither a long list nor a customer holds up a message.
  enum class Pool : uint8_t { messages, api, portal };

  explicit Service(Dependencies deps);

  void configure(Environment environment);
  std::shared_ptr<const Environment> environment() const;

  void start() { tasks_.resume(); }
  // Takes the keys of documents that a cluster's log has changed, or none if any may have. It never blocks.
  void on_documents_changed(const std::vector<std::string>& keys);
  // Waits until this gateway has all that any node had stored before the call, or else throws an ApiError.
  void catch_up() const;
  // Waits for the work that has begun, and drops the rest.
  void stop();
  bool is_stopping() const { return stopping_; }

  // Returns the results, or throws an ApiError unless each is `stored` or `conflict`.
  std::vector<engine::CommitResult> commit(std::vector<engine::Mutation> mutations) const;

  // Work of different callers takes turns. Returns false if too much is waiting, or if the service has stopped.
  bool run(Pool pool, std::string_view caller, std::function<void()> work);

  // Counts a change that a customer asks for in the portal, and returns whether it is within the rate of those.
  bool admit_portal_change(std::string_view application);

  const Dependencies& deps() const { return deps_; }
  Catalog& catalog() { return catalog_; }
  const Catalog& catalog() const { return catalog_; }
  EndpointMonitor& monitor() { return monitor_; }
  TaskRunner& tasks() { return tasks_; }

 private:
  const Dependencies deps_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Environment> environment_;
  // The mutex guards these two too. The first has the number of calls in the portal's pool, by the application's hash.
  std::unordered_map<size_t, size_t> portal_calls_;
  TextMap<inputs::IntakeRate> portal_rates_;
  std::atomic<bool> stopping_{false};
  Catalog catalog_;
  EndpointMonitor monitor_{*this};
  TaskRunner tasks_{*this};
  ThreadPool messages_, api_, portal_;
};

}  // namespace safegate::webhooks
