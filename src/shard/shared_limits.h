#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "config/graph.h"
#include "engine/destination.h"
#include "engine/lane_map.h"
#include "engine/store.h"
#include "shard/outage_log.h"
#include "shard/shared_records.h"
#include "shard/waker.h"

namespace safegate::shard {

// The limits, stops and health that hold for the whole process. The Gateway owns it, and any thread may call. A lane
// looks its records up once, under a mutex, and then keeps them.
class SharedLimits {
 public:
  void configure(const config::Graph& graph, const engine::DestinationSettings& destinations);

  // The record lasts as long as this object.
  SharedComponent& component(std::string_view name);
  // The destination has no limits if the origin is empty.
  std::shared_ptr<SharedDestination> destination(std::string_view origin, Instant now);
  std::shared_ptr<SharedFlow> flow(const Owner& owner, Instant now);
  // Returns a flow's own breaker for an output or a destination, by name or by origin.
  std::shared_ptr<Breaker> breaker_of(SharedFlow& flow, const std::string& name);
  // A lane calls this as it lets go of its records, so that those which no attempt has used take no memory.
  void release(const engine::LaneName& lane, std::shared_ptr<SharedDestination> destination,
               std::shared_ptr<SharedFlow> flow);

  std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins, ClockReading now);
  std::vector<engine::FlowState> flows(const engine::KeyRange& keys);
  // Adopts the stored health of lanes of which nothing is known yet.
  void restore(const std::vector<engine::LaneHealth>& lanes, Instant now);

  // The name is a component's, a destination's origin or a flow's key.
  void set_stopped(std::string_view name, bool stopped);
  void close_breakers(const Owner& flow);
  bool is_stopped(std::string_view name);
  // Whether the lane's output or destination is stopped, or has a limit that its attempts must share with all others.
  bool constrains(const engine::LaneKey& lane);

  // The notifier must last until no shard runs or is being destroyed.
  Waker& add_waker(EventNotifier& notifier, bool stores_limits = false);
  // Tells the other schedulers that store limits, since their stores may have older messages of the flow.
  void announce_limits(const Owner& flow, const engine::StatedLimits& limits, const Waker& own);
  OutageLog& outages() { return outages_; }

 private:
  template <typename Record>
  using Records = std::map<std::string, std::shared_ptr<Record>, std::less<>>;

  void apply_settings(std::string_view origin, SharedDestination& destination) const;
  std::optional<config::BreakerSettings> breaker_settings(std::string_view name) const;
  void forget_idle_destinations(Instant now);

  std::mutex mutex_;
  engine::DestinationSettings settings_;
  TextMap<config::BreakerSettings> output_breakers_;
  std::set<std::string, std::less<>> limited_outputs_;
  TextMap<SharedComponent> components_;
  Records<SharedDestination> destinations_;
  Records<SharedFlow> flows_;
  size_t sweep_destinations_above_ = 0;
  size_t sweep_flows_above_ = 0;
  std::deque<Waker> wakers_;
  std::vector<Waker*> storing_limits_;
  OutageLog outages_;
};

}  // namespace safegate::shard
