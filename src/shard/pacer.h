#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "base/time.h"

namespace safegate::shard {

// A rate limit for the whole process, which spaces attempts evenly. Any thread may call.
class Pacer {
 public:
  void configure(std::chrono::nanoseconds spacing) {
    if (spacing_.exchange(spacing.count()) != spacing.count()) next_ = 0;
  }

  // Books the next start, and gives its time. Lanes thus go in the order in which they asked.
  Instant book(Instant now) {
    const int64_t spacing = spacing_.load(std::memory_order_relaxed);
    if (spacing == 0) return now;
    const int64_t present = nanoseconds_of(now);
    int64_t next = next_.load(std::memory_order_relaxed);
    int64_t booked = 0;
    do {
      booked = next < present - kCatchUp ? present : next;
    } while (!next_.compare_exchange_weak(next, booked + spacing, std::memory_order_relaxed));
    return Instant(std::chrono::ceil<Duration>(std::chrono::nanoseconds(booked)));
  }

  bool remembers_anything(Instant now) const { return next_ > nanoseconds_of(now); }

 private:
  // Timers fire a few milliseconds late. Starts that were missed by less than this are made up for, so that a rate of
  // thousands a second can be reached; after a longer pause there is no burst.
  static constexpr int64_t kCatchUp = 10'000'000;

  static int64_t nanoseconds_of(Instant time) { return std::chrono::nanoseconds(time.time_since_epoch()).count(); }

  std::atomic<int64_t> spacing_{0};
  std::atomic<int64_t> next_{0};
};

}  // namespace safegate::shard
