#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/text.h"
#include "base/timer_wheel.h"
#include "engine/intake.h"
#include "engine/metrics.h"
#include "engine/output.h"
#include "engine/store.h"
#include "shard/commit_batcher.h"
#include "shard/commit_policy.h"
#include "shard/copy_group_sizes.h"
#include "shard/lane.h"
#include "shard/lane_fetcher.h"

namespace safegate::shard {

// A graph, with an open output for each of its outputs.
struct OpenOutputs {
  std::shared_ptr<const config::Graph> graph;
  TextMap<std::unique_ptr<engine::Output>> outputs;
};

// Runs one store's messages: it commits mutations, keeps the front of each lane in memory, starts attempts when time
// and limits allow, and asks the engine what follows. The Shard owns it; call it only on that shard's thread. It
// reaches the world only through its dependencies, its store and its outputs, so a simulation can stand in for all of
// them.
class Scheduler final : public engine::Intake, public engine::MutationSink, private engine::Store::Listener {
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
  ~Scheduler();

  // An attempt keeps alive the outputs that it started with. The caller must hold the last reference to them, so that
  // finish() cannot destroy the output that is calling it.
  void configure(std::shared_ptr<const OpenOutputs> routes);

  void accept(std::shared_ptr<Content> content, engine::EnqueueOptions enqueue_options,
              engine::CommitListener& commit_listener, uint64_t request_id) override;
  void submit(engine::Mutation mutation) override;
  void submit(engine::ControlChange change) override { batcher_.add(std::move(change)); }

  // Does one loop iteration's work. Call it after every batch of events and timers and, if it returns true, again
  // without waiting for any.
  bool turn();
  // Whether a lane has become ready since the last turn(), as when an attempt finishes.
  bool needs_turn() const { return !ready_.empty(); }

  // Starts no more attempts.
  void wind_down() {
    winding_down_ = true;
    store_.wind_down();
  }
  bool all_written() const { return batcher_.idle() && store_.is_settled(); }
  bool at_rest() const { return attempts_.size() == spare_attempts_.size() && all_written(); }

 private:
  class InFlightAttempt;

  // Why a lane has stopped moving.
  struct WaitReason {
    Instant until = kNever;
    bool keeps_permits = false;
  };

  void on_committed(std::unique_ptr<engine::WriteBatch> batch) override;
  void on_fetched(std::unique_ptr<engine::Fetch> fetch) override;
  void on_woken(std::unique_ptr<engine::Wakeup>) override {}
  void on_waiting(const engine::WaitingLane& lane) override { expect_stored(lane); }
  void on_recalled(const engine::LaneName& name) override;

  Lane& lane_named(std::string_view component, std::string_view destination);
  void bind_output(Lane& lane);
  void expect_stored(const engine::WaitingLane& waiting);
  void retire(Lane& lane);

  void enqueue_mutation(engine::Mutation&& mutation, CommitBatcher::OrderedLaneRelease release = {});
  void place_committed_copy(std::unique_ptr<Copy>& copy, bool stored);
  void supersede(OperatorVersions versions);
  void give_back(Lane& lane);

  void service_lane(Lane& lane);
  Instant dispatch(Lane& lane);
  bool try_advance_front(Lane& lane, WaitReason& wait);
  bool has_come(Instant time, WaitReason& wait) const;
  bool block(Lane& lane);
  bool has_room_for_attempt(Lane& lane, WaitReason& wait);
  bool start_attempt(Lane& lane);
  void report_to_shared_limits(const InFlightAttempt& attempt, const engine::Outcome& outcome, ClockReading now);
  void finish_attempt(InFlightAttempt& attempt, engine::Outcome&& outcome);
  bool poll_store();
  void commit_if_ready();

  Dependencies deps_;
  engine::Store& store_;
  Waker& waker_;
  std::shared_ptr<const OpenOutputs> routes_;
  CommitBatcher batcher_;
  CommitPolicy commit_policy_;
  // Wakes the loop when answers that were put off for deliveries are due.
  Timer intake_hold_{[] {}};
  LaneFetcher fetcher_;
  CopyGroupSizes copy_group_sizes_;
  Instant now_;
  bool winding_down_ = false;

  // The key is the component and the destination, with a space between.
  TextMap<std::unique_ptr<Lane>> lanes_;
  std::string lane_key_;
  Lane* latest_lane_ = nullptr;
  LaneList<&Lane::is_ready> ready_;
  // `blocked_` has the lanes that wait for the waker. `starved_` has, by tier, those that wait for the shard's budget.
  LaneList<&Lane::is_blocked> blocked_;
  LaneList<&Lane::is_starved> starved_[std::size(kTiers)];

  std::vector<std::unique_ptr<InFlightAttempt>> attempts_;
  std::vector<InFlightAttempt*> spare_attempts_;
};

// One attempt in flight.
class Scheduler::InFlightAttempt final : public engine::Attempt {
 public:
  explicit InFlightAttempt(Scheduler& scheduler) : scheduler_(scheduler) {}

  const Copy& copy() const override { return *owned_copy; }
  void finish(engine::Outcome&& outcome) override { scheduler_.finish_attempt(*this, std::move(outcome)); }

  std::unique_ptr<Copy> owned_copy;
  Lane* lane = nullptr;
  std::shared_ptr<const OpenOutputs> routes;
  bool unhealthy = false;
  bool in_order = false;
  // An operator has changed the copy since the attempt began, so it must not be tried again as it is.
  bool superseded = false;
  Breaker::Admission by_output = Breaker::Admission::given;
  Breaker::Admission by_destination = Breaker::Admission::given;

 private:
  Scheduler& scheduler_;
};

}  // namespace safegate::shard
