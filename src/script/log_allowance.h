#pragma once

#include <cstdint>
#include <mutex>
#include <utility>

#include "base/time.h"
#include "base/units.h"

namespace safegate::script {

// Limits how much one script logs over all its runs, and counts the lines that are left out. The Script owns it, and
// any thread may call.
class LogAllowance {
 public:
  static constexpr uint64_t kPerRun = 256 * kKiB, kPerSecond = kMiB;

  // Whether a line of this size may be logged.
  bool take(uint64_t bytes, Instant time) {
    const std::lock_guard lock(mutex_);
    if (time >= renewed_at_) {
      renewed_at_ = time + 1s;
      left_ = kPerSecond;
    }
    if (bytes > left_) return false;
    left_ -= bytes;
    return true;
  }

  // Adds a run's omitted lines, and returns how many are to be reported now. That is none within a second of a report.
  uint64_t note_omitted(uint64_t lines, Instant time) {
    const std::lock_guard lock(mutex_);
    omitted_ += lines;
    if (omitted_ == 0 || time < next_report_) return 0;
    next_report_ = time + 1s;
    return std::exchange(omitted_, 0);
  }

 private:
  std::mutex mutex_;
  Instant renewed_at_;
  uint64_t left_ = 0;
  Instant next_report_;
  uint64_t omitted_ = 0;
};

}  // namespace safegate::script
