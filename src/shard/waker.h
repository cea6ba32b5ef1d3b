#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include "base/event_notifier.h"
#include "engine/flow.h"

namespace safegate::shard {

// Tells a scheduler which of its lanes may have what they wait for, such as a permit that another shard held.
// SharedLimits owns it. Any thread may call wake(), and only the scheduler's thread take().
class Waker {
 public:
  explicit Waker(EventNotifier& notifier) : notifier_(notifier) {}

  void wake(uint32_t lane) {
    {
      const std::lock_guard lock(mutex_);
      lanes_.push_back(lane);
      has_any_.store(true, std::memory_order_relaxed);
    }
    notifier_.notify();
  }

  // Replaces the contents of `lanes` with those that have been woken. Some may have gone since.
  void take(std::vector<uint32_t>& lanes) {
    lanes.clear();
    if (!has_any_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(mutex_);
    has_any_.store(false, std::memory_order_relaxed);
    lanes.swap(lanes_);
  }

  // These tell the scheduler that a message in another store has changed a flow's limits.
  using ChangedFlows = std::vector<std::pair<Owner, engine::StatedLimits>>;
  void tell(const Owner& flow, const engine::StatedLimits& limits) {
    {
      const std::lock_guard lock(mutex_);
      flows_.emplace_back(flow, limits);
      has_flows_.store(true, std::memory_order_relaxed);
    }
    notifier_.notify();
  }
  ChangedFlows take_changed_flows() {
    if (!has_flows_.load(std::memory_order_relaxed)) return {};
    const std::lock_guard lock(mutex_);
    has_flows_.store(false, std::memory_order_relaxed);
    return std::exchange(flows_, {});
  }

 private:
  EventNotifier& notifier_;
  std::atomic<bool> has_any_{false};
  std::mutex mutex_;
  std::vector<uint32_t> lanes_;
  std::atomic<bool> has_flows_{false};
  ChangedFlows flows_;
};

// Wakes one lane. It is a plain value that any thread may use, even once the lane has gone.
struct LaneWaker {
  void wake() const { scheduler->wake(lane); }

  Waker* scheduler;
  uint32_t lane;
};

}  // namespace safegate::shard
