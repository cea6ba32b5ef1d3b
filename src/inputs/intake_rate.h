#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

#include "base/time.h"

namespace safegate::inputs {

// A sender's `rate`, for the whole process: a token bucket that holds one second's worth of requests, and at least one.
// The sender's settings own it, and any thread may call.
class IntakeRate {
 public:
  explicit IntakeRate(std::chrono::nanoseconds spacing)
      : spacing_(spacing), capacity_(std::max<std::chrono::nanoseconds>(spacing, 1s)) {}

  std::chrono::nanoseconds spacing() const { return spacing_; }

  // Counts a request and returns zero, or else returns how long it is until there is room for one.
  std::chrono::nanoseconds take(Instant now) {
    const std::chrono::nanoseconds present = now.time_since_epoch();
    std::chrono::nanoseconds full_at = full_at_.load(std::memory_order_relaxed), next{};
    do {
      next = std::max(full_at, present) + spacing_;
      if (next - capacity_ > present) return next - capacity_ - present;
    } while (!full_at_.compare_exchange_weak(full_at, next, std::memory_order_relaxed));
    unshared_.fetch_add(1, std::memory_order_relaxed);
    return {};
  }

  // Gateways that share the rate tell each other what they have let in, and each counts that as its own. The bucket may
  // then be more than empty, so that a burst through several of them is made up for.
  uint64_t take_unshared() { return unshared_.exchange(0, std::memory_order_relaxed); }
  void count_from_elsewhere(uint64_t requests, Instant now) {
    const std::chrono::nanoseconds present = now.time_since_epoch();
    std::chrono::nanoseconds full_at = full_at_.load(std::memory_order_relaxed);
    while (!full_at_.compare_exchange_weak(
        full_at, std::max(full_at, present) + static_cast<int64_t>(requests) * spacing_, std::memory_order_relaxed)) {
    }
  }

 private:
  const std::chrono::nanoseconds spacing_;
  const std::chrono::nanoseconds capacity_;
  // When the bucket will be full again, if no more requests come.
  std::atomic<std::chrono::nanoseconds> full_at_{std::chrono::nanoseconds::min()};
  std::atomic<uint64_t> unshared_{0};
};

}  // namespace safegate::inputs
