#pragma once

#include <cstdint>

#include "base/time.h"

namespace safegate {

enum class Backoff : uint8_t { fixed, exponential };

struct RetryPolicy {
  static constexpr int64_t kForever = -1;

  bool allows_another(uint32_t attempts_made) const { return max == kForever || attempts_made <= max; }

  // The wait after that many failed attempts. Any well-mixed `noise` picks the jitter.
  Duration wait_after(uint32_t attempts_made, uint64_t noise) const;

  // Resends after the first attempt.
  int64_t max = 5;
  Duration interval = 5s;
  Backoff backoff = Backoff::fixed;
  Duration max_interval = 5min;
};

}  // namespace safegate
