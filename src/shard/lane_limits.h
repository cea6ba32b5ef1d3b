#pragma once

#include <memory>
#include <optional>

#include "engine/output.h"
#include "engine/store.h"
#include "shard/shared_limits.h"

namespace safegate::shard {

// One lane's part in the stops, breakers and limits that it shares with other lanes and shards. Whatever it reports as
// a reason to wait will wake the lane when that ends. The Lane owns it; call it only on that shard's thread.
class LaneLimits {
 public:
  // What an attempt has been given, and must bring back to end_attempt().
  struct Grant {
    Breaker::Admission by_output;
    Breaker::Admission by_destination;
    bool counts_for_flow;

    bool is_probe() const {
      return by_output == Breaker::Admission::as_probe || by_destination == Breaker::Admission::as_probe;
    }
  };

  // The name must outlive it.
  LaneLimits(const engine::LaneName& name, SharedLimits& shared, Share share, LaneWaker waker, Instant now);

  SharedComponent& component() const { return component_; }
  SharedDestination& destination() const { return *records_.destination; }
  const SharedFlow* flow() const { return records_.flow.get(); }
  LaneMonitor& monitor() const { return monitor_; }

  // Whether the last attempt at the destination succeeded, and the lane is not that of a new flow.
  bool is_known_to_answer() const {
    return monitor_.has_last_succeeded() && (!records_.flow || records_.flow->was_used);
  }

  // A flow's pause holds at an output that has a receiver. So do its limits, unless the output is ordered, where they
  // would hold up all other flows.
  void bind(bool has_receiver, bool is_ordered);
  // These return whether the flow's limits have changed.
  bool learn_from(const Copy& copy) {
    return learn_from(engine::StatedLimits{copy.flow_limits, copy.content->arrival.time});
  }
  bool learn_from(const engine::StatedLimits& stated) {
    return records_.flow && stated.limits != FlowLimits() && records_.flow->adopt(stated.limits, stated.time);
  }
  // Returns the flow's limits if they have changed since the last call.
  std::optional<engine::StatedLimits> take_changed_limits() {
    const auto changed = records_.flow ? records_.flow->limits_since(limits_taken_) : std::nullopt;
    if (changed) limits_taken_ = changed->time;
    return changed;
  }

  bool is_halted() const { return halted_by() != nullptr; }
  bool is_flow_paused() const { return obeys_pause_ && records_.flow->paused; }
  // Returns is_flow_paused(), and wakes the lane when that changes, whatever else it waits for.
  bool watch_flow_pause() {
    if (obeys_pause_) flow_entry_.join(records_.flow->waiters);
    return is_flow_paused();
  }
  bool waits_for_resume();
  // These two return what Breaker::blocks_attempts_until() does. If `is_watched`, the lane is
  // also woken when the output's breaker opens.
  Instant output_blocked_until(bool is_watched);
  Instant destination_blocked_until();
  bool needs_probe() const { return output_breaker_->is_open() || destination_breaker_->is_open(); }

  // Goes through the limits of the flow, the destination and the output, in that order, so that no two lanes wait for
  // each other.
  Wait acquire(const Demand& demand, Instant now);
  void give_up();
  void forget_past_starts(Instant now);

  // Call this once acquire() is over. It returns nothing if a rate or another shard's probe has got in the way.
  std::optional<Grant> start_attempt(Instant now);
  void report(const Grant& grant, const engine::Outcome& outcome, Instant now);
  // Returns the health to store. For a success where nothing was failing it returns null, and takes no lock.
  LaneMonitor::Change record_health(const Copy& copy, const engine::Outcome& outcome, ClockReading now);
  void end_attempt(const Grant& grant);

 private:
  // It is the first member, so that the records go back once nothing else refers to them.
  struct Records {
    ~Records() { shared.release(name, std::move(destination), std::move(flow)); }

    const engine::LaneName& name;
    SharedLimits& shared;
    std::shared_ptr<SharedDestination> destination;
    // This is null if the lane has no flow, or is for callbacks.
    std::shared_ptr<SharedFlow> flow;
  };

  WaitList* halted_by() const {
    if (component_.stopped) return &component_.waiters;
    if (destination().paused) return &destination().waiters;
    return is_flow_paused() ? &records_.flow->waiters : nullptr;
  }
  std::shared_ptr<Breaker> own_or_shared(const std::string& name, SenderBreakers& shared) const;

  Records records_;
  SharedComponent& component_;
  LaneMonitor& monitor_;
  const std::shared_ptr<Breaker> output_breaker_;
  const std::shared_ptr<Breaker> destination_breaker_;
  bool obeys_pause_ = false;
  bool follows_flow_ = false;
  WallTime limits_taken_;
  std::unique_ptr<LimitRequest> flow_request_;
  LimitRequest destination_request_;
  Semaphore::Permit output_permit_;
  // The output's breaker and the flow have entries of their own, since they may matter whatever else the lane waits
  // for.
  WaitList::Entry output_breaker_entry_;
  WaitList::Entry flow_entry_;
  WaitList::Entry entry_;
};

}  // namespace safegate::shard
