#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "admin/control.h"
#include "app/action_executor.h"
#include "app/alerts/tracker.h"
#include "app/configuration.h"
#include "files/pollers.h"
#include "store/data_folder.h"
#include "store/documents.h"
#include "store/space_allocator.h"

namespace safegate::app {

// Checks the gateway periodically on a thread of its own, and logs, sends and records each change of an alert. In a
// cluster each node judges its own storage, and the leader judges the rest and sends all. The Gateway owns it, and
// starts and stops it from one thread.
class AlertMonitor {
 public:
  // All of these must outlive it.
  struct Dependencies {
    const store::DataFolder& folder;
    const store::SpaceAllocator& space;
    const engine::MessageReader& reader;
    const admin::Control& control;
    const ActionExecutor& executor;
    const files::Pollers& pollers;
    std::function<std::shared_ptr<const Configuration>()> configuration;
    // The name of this node, which is empty outside a cluster.
    std::string node;
    // Whether the store has all that the cluster has stored, and can commit.
    std::function<bool()> is_up_to_date;
    // Other periodic work, which may block. It runs after each check, and shares the thread and its hundredth of a
    // core.
    std::function<void()> after_check;
  };

  explicit AlertMonitor(Dependencies deps);
  ~AlertMonitor() { stop(); }

  // The shards must run from start() until stop() has returned.
  void start();
  void stop();

  // Any thread may call.
  std::vector<admin::Alert> raised() const;

 private:
  // The record with its document, whose version is zero if there is none.
  struct StoredRecord {
    store::Document document;
    AlertRecord record;
  };

  void run();
  void check();
  StoredRecord read_record() const;
  GatewaySnapshot observe_storage(const engine::Totals& totals) const;
  GatewaySnapshot observe_the_rest(const Configuration& configuration, const engine::Totals& totals) const;
  void show();
  bool record_changes(StoredRecord stored, bool drops_unsent);
  bool send_some(const config::Graph& graph);
  engine::CommitResult commit(const StoredRecord& changed, std::vector<engine::Mutation> accepts = {}) const;

  const Dependencies deps_;
  // What version 0.1.0 left in its file, until the document has it.
  std::optional<AlertRecord> former_;
  AlertTracker storage_;
  AlertTracker the_rest_;

  mutable std::mutex mutex_;
  std::condition_variable stop_asked_;
  bool stopping_ = false;
  std::vector<admin::Alert> shown_;
  std::thread thread_;
};

}  // namespace safegate::app
