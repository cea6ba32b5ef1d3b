#pragma once

#include <algorithm>
#include <cstdint>

#include "engine/output.h"
#include "shard/semaphore.h"
#include "shard/send_budget.h"

namespace safegate::shard {

// What a lane has learnt from its attempts: whether its destination answers, and how many attempts to have in flight.
// The window starts at one, and doubles while attempts end in time. The Lane owns it; call it only on that shard's
// thread.
class LaneWindow {
 public:
  static constexpr uint32_t kFailuresOfAnOutage = 3;

  explicit LaneWindow(bool has_answered) : has_answered_(has_answered) {}

  uint32_t size() const { return size_; }
  bool is_full() const { return in_flight.count >= size_; }
  void narrow() { size_ = std::max(size_ / 2, 1U); }
  // This is for attempts that neither end nor time out.
  void widen() { size_ = 2 * in_flight.count; }

  bool has_started() const { return has_started_; }
  bool has_failed() const { return failures_ > 0; }
  bool failing() const { return failures_ >= kFailuresOfAnOutage; }
  bool healthy() const { return has_answered_ && !failing(); }
  Standing standing() const {
    return failing() ? Standing::failing : has_answered_ ? Standing::healthy : Standing::unproven;
  }

  // Attempts that hang earn no credit, so they never take more than one permit of a reserve.
  uint32_t credit() const { return credit_; }
  Semaphore::Claim claim() const {
    if (in_flight.count == 0) return failing() ? Semaphore::Claim::contended : Semaphore::Claim::whole;
    return credit_ > 0 ? Semaphore::Claim::contended : Semaphore::Claim::none;
  }

  void on_start() {
    has_started_ = true;
    credit_ -= credit_ > 0 ? 1 : 0;
  }

  // `demand` is the most attempts that the lane could use now, or zero if its window is not what holds it back.
  void learn_from(const engine::Outcome& outcome, uint32_t demand) {
    if (outcome.timed_out) {
      narrow();
    } else {
      credit_ = std::min(credit_ + 2, size_ + 1);
      if (demand > 0) size_ = std::min({size_ + 1, 2 * demand, kWidest});
    }
    const bool has_failed = outcome.kind == engine::Outcome::Kind::connection_error;
    failures_ = has_failed ? std::min(failures_ + 1, kFailuresOfAnOutage) : 0;
    has_answered_ |= !has_failed;
  }

  InFlightLoad in_flight;

 private:
  static constexpr uint32_t kWidest = 65'536;

  uint32_t size_ = 1;
  uint32_t failures_ = 0;
  uint32_t credit_ = 0;
  bool has_started_ = false;
  bool has_answered_;
};

}  // namespace safegate::shard
