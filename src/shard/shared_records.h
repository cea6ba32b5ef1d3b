#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/destination.h"
#include "engine/flow.h"
#include "shard/breaker.h"
#include "shard/lane_monitor.h"
#include "shard/limit.h"
#include "shard/order_merger.h"
#include "shard/wait_list.h"

// What all shards share of one component, destination or flow. Any thread may call.
namespace safegate::shard {

// SharedLimits owns it.
struct SharedComponent {
  std::atomic<bool> stopped{false};
  // The lanes to wake when `stopped` changes.
  WaitList waiters;
  Semaphore semaphore;
  SenderBreakers breakers;
  OrderMerger merger;
};

// SharedLimits and the destination's lanes own it together.
class SharedDestination {
 public:
  void configure(const engine::DestinationLimits& limits);
  // The monitor lasts as long as the destination.
  LaneMonitor& monitor(std::string_view output);
  engine::DestinationState state(const std::string& origin, ClockReading now);
  // When each output's health was last stored, for those that have any stored.
  std::vector<std::pair<std::string, Instant>> changes();

  std::atomic<bool> paused{false};
  // The lanes to wake when `paused` changes.
  WaitList waiters;
  // Something is known of an attempt.
  std::atomic<bool> was_used{false};
  // The latest attempt of any output failed, so the next success must be stored, whichever output has it.
  std::atomic<bool> failing{false};
  Limit limit;
  SenderBreakers breakers;

 private:
  std::mutex mutex_;
  std::map<std::string, LaneMonitor, std::less<>> monitors_;
};

// SharedLimits and the flow's lanes own it together.
class SharedFlow {
 public:
  // Takes on each limit that the message states, unless a later message has stated that one. Returns whether
  // that has changed any.
  bool adopt(const FlowLimits& stated, WallTime arrival);
  // Returns the limits if they have changed since that time.
  std::optional<engine::StatedLimits> limits_since(WallTime time);
  engine::FlowState state(Owner owner);
  // Whether forgetting the flow would let it send no sooner.
  bool is_idle(Instant now);

  // A breaker is named by its output or its origin. Call release_breaker() after letting go of one.
  std::shared_ptr<Breaker> breaker(const std::string& name, const std::optional<config::BreakerSettings>& settings);
  void release_breaker(std::string_view name);
  void close_breakers();
  void configure(const std::function<std::optional<config::BreakerSettings>(std::string_view name)>& settings_of);

  std::atomic<bool> paused{false};
  // The lanes to wake when `paused` or the rate changes.
  WaitList waiters;
  // An attempt has been made.
  std::atomic<bool> was_used{false};
  std::atomic<uint32_t> in_flight{0};
  Limit limit;

 private:
  std::mutex mutex_;
  FlowLimits limits_;
  WallTime concurrency_stated_;
  WallTime spacing_stated_;
  std::atomic<WallTime> changed_{};
  std::map<std::string, std::shared_ptr<Breaker>, std::less<>> breakers_;
};

}  // namespace safegate::shard
