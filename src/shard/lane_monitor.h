#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "engine/health.h"
#include "engine/output.h"
#include "engine/store.h"

namespace safegate::shard {

// Follows the attempts of one output at one destination, over all shards. Its SharedDestination owns it. Any thread may
// call, and the calls that every attempt makes take no lock.
class LaneMonitor {
 public:
  // What the store must keep with the attempt's mutation.
  using Change = std::unique_ptr<engine::LaneHealth>;

  void on_start(Instant now);
  void on_end(ClockReading now, bool succeeded);

  bool has_last_succeeded() const { return !failing() && last_success_.load(std::memory_order_relaxed) != WallTime(); }
  bool failing() const { return failing_.load(std::memory_order_relaxed); }
  Change record_failure(const engine::LaneName& lane, const Copy& copy, const engine::Outcome& outcome,
                        ClockReading now);
  // Call this only for a success that ends a failure, of this lane or of its destination.
  Change record_success(const engine::LaneName& lane, ClockReading now);
  // Records a success that another gateway had at that time. It returns null unless that ends a failure.
  Change record_success_elsewhere(WallTime time, Instant now);
  // Adds to a failure's change that its message was then discarded.
  void record_discard(engine::LaneHealth& change, Instant now);

  // Adopts the stored health and returns true, unless something is known of an attempt already.
  bool restore(const engine::LaneHealth& stored);
  // The caller fills in the output and the origin.
  engine::LaneHealth read(ClockReading now) const;
  // When the stored health last changed, or zero if none is stored.
  Instant changed() const;

 private:
  // The mutex must be held for these. The name is needed only for the lane's first change.
  engine::LaneHealth& edit(const engine::LaneName& lane, Instant now);
  Change recover(const engine::LaneName& lane, WallTime time, Instant now);

  std::atomic<uint32_t> in_flight_{0};
  std::atomic<bool> failing_{false};
  // When an attempt last ended or, if that is later, when one began with no other in flight.
  std::atomic<Instant> last_progress_{};
  std::atomic<WallTime> last_success_{};
  mutable std::mutex mutex_;
  // This is null until there is something to store, since most lanes never fail.
  std::unique_ptr<engine::LaneHealth> stored_;
};

}  // namespace safegate::shard
