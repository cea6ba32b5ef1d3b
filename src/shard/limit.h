#pragma once

#include <optional>

#include "shard/lane_state.h"
#include "shard/rate_limiter.h"
#include "shard/semaphore.h"

namespace safegate::shard {

// The concurrency and the rate of a destination or a flow, whose shared record owns it. Any thread may call.
struct Limit {
  Semaphore concurrency;
  RateLimiter rate;
  // Only the lane that holds this may reserve a start, so starts go round as fairly as permits do.
  Semaphore next_start{1};
};

// What a lane asks of a limit. It is a plain value.
struct Demand {
  Semaphore::Claim claim = Semaphore::Claim::whole;
  // How many attempts the lane could start at once.
  uint32_t permits = 1;
  bool has_copy = false;
};

// One lane's way through a Limit, for that lane's thread only. The limit must outlive it.
class LimitRequest {
 public:
  LimitRequest(Limit& limit, Share share, LaneWaker waker)
      : limit_(limit), permit_(limit.concurrency, share, waker), next_start_(limit.next_start, share, waker) {}

  // Gets a permit and, if the lane has a copy to send, waits for a start.
  Wait acquire(const Demand& demand, Instant now) {
    if (!permit_.try_acquire(demand.claim, demand.permits)) return {LaneState::awaits_permit};
    const std::chrono::nanoseconds spacing = limit_.rate.spacing();
    if (std::exchange(spacing_, spacing) != spacing) reserved_.reset();
    if (spacing != spacing.zero() && !reserved_ && (demand.has_copy || next_start_.is_requested())) {
      if (!next_start_.try_acquire()) return keep_one({LaneState::awaits_permit});
      reserved_ = limit_.rate.reserve(now);
    }
    if (reserved_ > now) return keep_one({LaneState::awaits_rate, *reserved_});
    next_start_.give_up();
    return {};
  }

  // A lane that waits for something else holds only the permit of its next attempt.
  Wait keep_one(Wait wait) {
    permit_.give_up(1);
    return wait;
  }

  // Each returns false if the rate puts the attempt off, and acquire() then waits for the new time. Only try_start()
  // counts the attempt.
  bool may_start(Instant now) {
    return spacing_ == spacing_.zero() || (reserved_ = limit_.rate.earliest_start()) <= now;
  }
  bool try_start(Instant now) { return (reserved_ = limit_.rate.start(now)) <= now; }

  // Hands the permit to an attempt, which must release it.
  void use() {
    permit_.use();
    reserved_.reset();
  }

  // A start that is still to come stays reserved.
  void give_up() {
    permit_.give_up();
    next_start_.give_up();
  }
  void forget_past_start(Instant now) {
    if (reserved_ <= now) reserved_.reset();
  }

 private:
  Limit& limit_;
  Semaphore::Permit permit_;
  Semaphore::Permit next_start_;
  // The rate under which the start was reserved.
  std::chrono::nanoseconds spacing_{};
  std::optional<Instant> reserved_;
};

}  // namespace safegate::shard
