#pragma once

#include <memory>

#include "base/event_notifier.h"
#include "base/timer_wheel.h"
#include "engine/intake.h"
#include "engine/metrics.h"
#include "engine/store.h"
#include "shard/commit_batcher.h"
#include "shard/commit_policy.h"
#include "shard/dispatcher.h"
#include "shard/lane_fetcher.h"
#include "shard/lane_table.h"
#include "shard/running_attempts.h"
#include "shard/waiting_senders.h"

namespace safegate::shard {

// Runs one store's messages: it commits mutations, gives the copies that come back to their lanes, and drives the parts
// that send them. The Shard owns it; call it only on that shard's thread. It reaches the world only through its
// dependencies, its store and its outputs, so a simulation can stand in for all of them.
class Scheduler final : public engine::Intake, private engine::Store::Listener, private MutationQueue {
 public:
  // These, and the store, must outlive the scheduler. A shard's schedulers share them.
  struct Dependencies {
    const Clock& clock;
    TimerWheel& timers;
    // This is notified when turn() has work that no timer, store or output brought.
    EventNotifier& notifier;
    SendBudget& budget;
    SharedLimits& shared_limits;
    engine::ShardMetrics& metrics;
    uint64_t full_batch_bytes = CommitBatcher::kFullBatchBytes;
  };

  // Construct every scheduler of the process before calling turn() on any. The constructor publishes each ordered
  // lane's earliest stored rank, which other lanes must not overtake.
  Scheduler(Dependencies deps, engine::Store& store, std::shared_ptr<const OpenOutputs> routes);

  // An attempt keeps alive the outputs that it started with. The caller must hold the last reference to them, so that
  // finish() cannot destroy the output that is calling it.
  void configure(std::shared_ptr<const OpenOutputs> routes);

  void accept(std::shared_ptr<Content> content, engine::EnqueueOptions enqueue_options,
              engine::CommitListener& commit_listener, uint64_t request_id) override;
  // These take what was made outside the scheduler, which must have a commit listener.
  void submit(engine::Mutation mutation);
  void submit(engine::ControlChange change) { batcher_.add(std::move(change)); }

  // Does one loop iteration's work. Call it after every batch of events and timers and, if it returns true, again
  // without waiting for any.
  bool turn();
  // Whether a lane has become ready since the last turn(), as when an attempt finishes.
  bool needs_turn() const { return lanes_.ready() > 0; }
  size_t lanes_in_memory() const { return lanes_.size(); }

  // Starts no more attempts.
  void wind_down();
  bool all_written() const { return batcher_.idle() && store_.is_settled(); }
  bool has_attempts() const { return !attempts_.empty(); }
  bool at_rest() const { return attempts_.empty() && all_written(); }

 private:
  void on_committed(std::unique_ptr<engine::WriteBatch> batch) override;
  void on_fetched(std::unique_ptr<engine::Fetch> fetch) override;
  void on_woken(std::unique_ptr<engine::Wakeup> wakeup) override { lanes_.on_woken(*wakeup, now_); }
  void on_external_commit(engine::WriteBatch& batch) override;
  void withdraw(const engine::LaneName& name, const std::function<bool(const Copy&)>& is_taken) override;
  void on_recalled() override;

  using MutationQueue::enqueue;
  void enqueue(engine::Mutation&& mutation, CommitBatcher::OrderedLaneRelease release, bool may_hold) override;
  void report_commit(const engine::Mutation& mutation);
  void place_committed_copy(std::unique_ptr<Copy>& copy, bool stored);
  void supersede(OperatorVersions versions);

  bool poll_store();
  void commit_if_ready();
  const config::Graph& graph() const { return *lanes_.routes()->graph; }

  Dependencies deps_;
  engine::Store& store_;
  Instant now_;
  CommitBatcher batcher_;
  CommitPolicy commit_policy_;
  // Wakes the loop when answers that were put off for deliveries are due.
  Timer intake_hold_{[] {}};
  LaneTable lanes_;
  LaneFetcher fetcher_;
  RunningCalls calls_;
  RunningAttempts attempts_;
  Dispatcher dispatcher_;
  WaitingSenders waiting_senders_{deps_.timers};
  Timer ending_waits_{[this] { waiting_senders_.end_all(); }};
};

}  // namespace safegate::shard
