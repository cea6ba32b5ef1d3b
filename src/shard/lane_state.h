#pragma once

#include <cstdint>

#include "base/time.h"

namespace safegate::shard {

// What a lane waits for. Each state but the first has its own way of being woken, which is named here.
enum class LaneState : uint8_t {
  ready,           // Its turn, in the LaneTable.
  idle,            // Nothing is due: a commit, or its timer.
  awaits_time,     // A retry at an ordered output, or the end of a pause for a local resource: its timer.
  awaits_fetch,    // A copy to send: the LaneFetcher.
  awaits_reroute,  // Copies that must go elsewhere: the same.
  awaits_answer,   // Its window is full: the end of one of its attempts.
  awaits_room,     // The shard's budget: a queue in the Dispatcher.
  awaits_disk,     // Outcomes cannot be written: another such queue.
  awaits_rank,     // An earlier copy of an ordered output: the OrderMerger.
  halted,          // A stop or a pause: its WaitList.
  awaits_breaker,  // The breaker's WaitList, or the end of its cooldown.
  awaits_permit,   // A Semaphore.
  awaits_rate,     // The start that it has reserved: its timer.
};

// A lane's next state, and the time at which to look at it again in any case. It is a plain value.
struct Wait {
  bool is_over() const { return state == LaneState::ready; }

  LaneState state = LaneState::ready;
  Instant until = kNever;
};

}  // namespace safegate::shard
