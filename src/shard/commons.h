#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "config/graph.h"
#include "engine/destination.h"
#include "shard/breaker.h"
#include "shard/gate.h"
#include "shard/outage_log.h"
#include "shard/pacer.h"
#include "shard/turnstile.h"

namespace safegate::shard {

struct SharedComponent {
  std::atomic<bool> stopped{false};
  Gate gate;
  Breaker breaker;
  Turnstile turnstile;
};

class SharedDestination {
 public:
  void configure(const engine::DestinationLimits& limits);
  void note_error(std::string_view detail, WallTime time);
  engine::DestinationState state(std::string origin);

  std::atomic<bool> paused{false};
  // Lanes that wait for a copy or for their start hold places in the gate too.
  std::atomic<uint32_t> in_flight{0};
  Gate gate;
  Breaker breaker;
  Pacer pacer;

 private:
  std::mutex mutex_;
  std::string last_error_;
  WallTime last_error_time_;
};

// What all shards share. Any thread may call. A lane looks its records up once, under a mutex, and then keeps them.
class Commons {
 public:
  void configure(const config::Graph& graph, const engine::Destinations& destinations);

  // The record lasts as long as this does.
  SharedComponent& component(std::string_view name);
  // It has no limits if the origin is empty.
  std::shared_ptr<SharedDestination> destination(std::string_view origin, Instant now);
  std::vector<engine::DestinationState> destinations();

  // A component, or a destination by its origin.
  void set_stopped(std::string_view name, bool stopped);

  // The doorbell must last until no shard runs or is being destroyed.
  Pager& add_pager(Doorbell& doorbell);
  void page_all();
  OutageLog& outages() { return outages_; }

 private:
  void apply_settings(std::string_view origin, SharedDestination& destination) const;

  std::mutex mutex_;
  engine::Destinations settings_;
  TextMap<SharedComponent> components_;
  TextMap<std::shared_ptr<SharedDestination>> destinations_;
  size_t sweep_above_ = 0;
  std::deque<Pager> pagers_;
  OutageLog outages_;
};

}  // namespace safegate::shard
