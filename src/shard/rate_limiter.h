#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/time.h"

namespace safegate::shard {

// A rate limit for the whole process, which spaces attempts evenly. A Limit owns it, and any thread may
// call.
class RateLimiter {
 public:
  void configure(std::chrono::nanoseconds spacing) {
    if (spacing_.exchange(spacing.count()) != spacing.count()) next_ = next_start_ = 0;
  }

  std::chrono::nanoseconds spacing() const {
    return std::chrono::nanoseconds(spacing_.load(std::memory_order_relaxed));
  }

  // Reserves the next start, and returns its time. Lanes thus go in the order in which they asked.
  Instant reserve(Instant now) {
    const int64_t spacing = spacing_.load(std::memory_order_relaxed);
    if (spacing == 0) return now;
    const int64_t present = nanoseconds_of(now);
    int64_t next = next_.load(std::memory_order_relaxed);
    int64_t booked = 0;
    do {
      booked = next < present - kCatchUp ? present : next;
    } while (!next_.compare_exchange_weak(next, booked + spacing, std::memory_order_relaxed));
    return instant_of(booked);
  }

  // Counts a start and returns `now`, or else returns the time to ask again. Reservations alone would let lanes that
  // were held up past theirs, by a pause or a busy output, all start at once.
  Instant start(Instant now) {
    const int64_t spacing = spacing_.load(std::memory_order_relaxed);
    if (spacing == 0) return now;
    const int64_t present = nanoseconds_of(now);
    int64_t next = next_start_.load(std::memory_order_relaxed);
    do {
      if (next - kCatchUp > present) return instant_of(next - kCatchUp);
    } while (!next_start_.compare_exchange_weak(next, std::max(next, present) + spacing, std::memory_order_relaxed));
    return now;
  }

  // Returns a time that is not after `now` if start() would count a start.
  Instant earliest_start() const { return instant_of(next_start_.load(std::memory_order_relaxed) - kCatchUp); }

  bool remembers_anything(Instant now) const {
    return std::max(next_.load(), next_start_.load()) > nanoseconds_of(now);
  }

 private:
  // Timers fire a few milliseconds late. Starts that were missed by less than this are made up for, so that a rate of
  // thousands a second can be reached; after a longer pause there is no burst.
  static constexpr int64_t kCatchUp = 10'000'000;

  static int64_t nanoseconds_of(Instant time) { return std::chrono::nanoseconds(time.time_since_epoch()).count(); }
  static Instant instant_of(int64_t time) {
    return Instant(std::chrono::ceil<Duration>(std::chrono::nanoseconds(time)));
  }

  std::atomic<int64_t> spacing_{0};
  std::atomic<int64_t> next_{0};
  std::atomic<int64_t> next_start_{0};
};

}  // namespace safegate::shard
