#pragma once

#include <iterator>

#include "base/timer_wheel.h"
#include "engine/store.h"
#include "shard/lane_table.h"
#include "shard/send_budget.h"

namespace safegate::shard {

// Fetches lanes' copies from the store. Healthy lanes get them as fast as they send. The backlog of the others is read
// against an allowance that each commit renews, so retries take a small share of a busy shard and all of an idle one. A
// Scheduler owns it; call it only on that shard's thread.
class LaneFetcher {
 public:
  LaneFetcher(engine::Store& store, TimerWheel& timers, SendBudget& budget, LaneTable& lanes);

  // Queues a lane that has due copies in the store, unless it is being served already.
  void request(Lane& lane);
  // The lanes that have not answered yet and wait for their turn, as a lane does that has just been woken.
  const Lane::Queue& unproven() const { return requests_[static_cast<size_t>(Standing::unproven)].fresh; }
  // Asks the store for what the allowance and the budget permit.
  void fetch_due(Instant now);

  void on_fetched(const engine::Fetch& fetch);
  void on_committed(size_t accepts, Instant now);
  // Where one destination has come back, others probably have, so more of them are tried.
  void on_recovery();

 private:
  struct Requests {
    Lane::Queue fresh;
    // The lanes whose turn came while memory was short. They wait apart, so that those with a small copy can pass.
    Lane::Queue short_of_memory;
  };

  void fetch_due(Standing standing, Instant now);
  void renew_allowance(size_t accepts, Instant now);

  engine::Store& store_;
  TimerWheel& timers_;
  SendBudget& budget_;
  LaneTable& lanes_;
  Requests requests_[std::size(kStandings)];
  size_t unanswered_ = 0;
  // Those of them that are for a large copy.
  size_t unanswered_large_ = 0;
  uint32_t allowance_;
  uint32_t earned_ = 0;
  Instant last_accept_;
  Instant last_renewal_;
  Timer wake_{[] {}};
};

}  // namespace safegate::shard
