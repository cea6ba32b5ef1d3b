#include "base/retry_policy.h"

#include <algorithm>

namespace safegate {

Duration RetryPolicy::wait_after(uint32_t attempts_made, uint64_t noise) const {
  if (backoff == Backoff::fixed || interval == 0s) return interval;
  // The cap limits the doubling; it never makes a wait shorter than the interval that was asked for.
  const Duration cap = std::max(interval, max_interval);
  Duration wait = interval;
  for (uint32_t made = 1; made < attempts_made && wait < cap; ++made) wait *= 2;
  const Duration jitter(noise % static_cast<uint64_t>(wait.count() / 5 + 1));
  return std::min(wait + jitter, cap);
}

}  // namespace safegate
