#pragma once

#include <memory>
#include <set>

#include "base/timer_wheel.h"
#include "engine/output.h"
#include "engine/store.h"
#include "shard/fair_queue.h"
#include "shard/lane_limits.h"
#include "shard/lane_queue.h"
#include "shard/lane_state.h"
#include "shard/lane_window.h"

namespace safegate::shard {

// The extra state of an ordered output's lane. Its copies always go through the store, which returns them in order.
struct LaneOrder {
  LaneOrder(OrderMerger& merger, LaneWaker waker, const SharedFlow* flow) : participant(merger, waker, flow) {}

  OrderMerger::Participant participant;
  // Ranks on their way into the store, which nothing may overtake.
  std::multiset<Instant> arriving;
  // Ranks that are in flight, or whose outcome is not on disk yet. Only this lane may go past them, since a crash then
  // repeats them in the same order.
  std::multiset<Instant> leaving;
};

// The queue of one output, destination and owner in one store, as its scheduler sees it. The LaneTable owns it; call it
// only on that shard's thread.
class Lane {
 public:
  using Queue = FairQueue<Lane>;

  // The lane's timer puts it in `ready`.
  Lane(engine::LaneName lane_name, SharedLimits& shared_limits, SendBudget& budget, LaneWaker lane_waker, Queue& ready,
       Instant now);
  ~Lane();

  // The component and the output are null if the configuration lacks them.
  void bind(const config::Component* component, engine::Output* output);
  engine::Output* output() const { return output_; }
  bool is_ordered() const { return is_ordered_; }
  // Whether on_failure takes the lane's copies while the output's breaker is open.
  bool has_fallback() const { return has_fallback_; }

  // Whether to keep a due copy in memory through its commit. If so, the queue expects it.
  bool try_reserve_memory(uint64_t bytes, Instant now);
  void learn_from(const Copy& copy, const engine::Outcome& outcome, Instant now);
  Demand demand(bool has_copy) const;
  SendBudget::Charge next_charge() const {
    return {share.sender, window.standing(), queue.next_bytes(), queue.empty()};
  }

  bool has_backlog(Instant now) const { return queue.stored_from() < now - 100ms; }
  // Copies whose output is gone do not wait for their time.
  bool has_stored_due(Instant now) const {
    return queue.first_stored() <= now || (output_ == nullptr && queue.first_stored() != kNever);
  }
  // Whether the lane has nothing but what is in the store, and nothing refers to it.
  bool is_at_rest() const;

  // For an ordered lane: whether nothing of this or another lane comes before that rank.
  bool is_next(Instant rank);
  void publish_lowest_rank();

  const engine::LaneName name;
  const Share share;
  const LaneWaker waker;
  LaneQueue queue;
  LaneLimits limits;
  LaneWindow window{limits.is_known_to_answer()};
  std::unique_ptr<LaneOrder> order;

  LaneState state = LaneState::idle;
  Instant last_progress;
  // No attempt starts before `until`. If that is for the sake of one copy's retry, `rank` is that copy's queue time.
  struct {
    Instant until;
    Instant rank;
  } pause;
  // The lane returned its copies to the store for lack of progress, and holds no fresh ones until it makes some.
  bool is_stalled = false;
  // The stored copies may have been cancelled or have another destination, so the lane fetches them even if it
  // cannot send.
  bool must_recheck_stored = true;
  // Since its last attempt, the lane has fetched copies among which to choose a probe.
  bool has_sought_probe = false;

  // The count of idle lanes that includes this one, if any does.
  size_t* lingers_in = nullptr;
  // Since when its attempts have been dropped for others, with none ending otherwise.
  Instant dropped_since = kNever;
  // How many mutations refer to the lane.
  uint32_t pins = 0;
  Queue::Link ready_link{*this, share};
  Queue::Link wait_link{*this, share};
  Queue::Link fetch_link{*this, share};
  Timer timer;

 private:
  const SendBudget& budget_;
  OutageLog& outages_;
  engine::Output* output_ = nullptr;
  bool is_ordered_ = false;
  bool has_fallback_ = false;
};

}  // namespace safegate::shard
