#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "engine/archive.h"

namespace safegate::admin {

// How many messages each component sent and failed in each minute of the last day, worked out from samples of its
// lasting counts. It reads no clock. Any thread may call.
class Throughput {
 public:
  static constexpr Duration kStep = 1min;
  static constexpr size_t kStepsKept = 24h / kStep;

  struct Counts {
    bool operator==(const Counts&) const = default;

    uint64_t sent = 0;
    uint64_t failed = 0;
  };

  // What was counted before the start belongs to no minute.
  Throughput(Instant start, const engine::Totals& totals);

  // What is new goes to the minute of the sample before, so one should be taken as each minute begins.
  void sample(Instant time, const engine::Totals& totals);
  Instant next_minute(Instant time) const { return start_ + kStep * (minute_of(time) + 1); }

  // `points` sums of `minutes` each, oldest first. The last has the minute of the latest sample.
  std::vector<Counts> series(std::string_view component, size_t points, size_t minutes) const;

 private:
  struct Minute {
    int64_t number = 0;
    Counts counts;
  };
  struct Record {
    Counts seen;
    // Only those in which something happened.
    std::deque<Minute> minutes;
  };

  int64_t minute_of(Instant time) const { return (time - start_) / kStep; }

  const Instant start_;
  mutable std::mutex mutex_;
  int64_t minute_ = 0;
  TextMap<Record> records_;
};

}  // namespace safegate::admin
