#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>

#include "base/text.h"
#include "config/graph.h"
#include "engine/destination.h"
#include "shard/gate.h"
#include "shard/outage_log.h"
#include "shard/turnstile.h"

namespace safegate::shard {

struct SharedComponent {
  std::atomic<bool> stopped{false};
  Gate gate;
  Turnstile turnstile;
};

// What all shards share. Any thread may call. A lane looks its records up once, under a mutex, and then keeps them.
class Commons {
 public:
  void configure(const config::Graph& graph, const engine::Destinations& destinations);

  // The record lasts as long as this does.
  SharedComponent& component(std::string_view name);
  // Its limit is none if the origin is empty.
  std::shared_ptr<Gate> destination(std::string_view origin);

  void set_stopped(std::string_view component, bool stopped);

  // The doorbell must last until no shard runs or is being destroyed.
  Pager& add_pager(Doorbell& doorbell);
  OutageLog& outages() { return outages_; }

 private:
  uint32_t limit_for(std::string_view origin) const;

  std::mutex mutex_;
  engine::Destinations settings_;
  TextMap<SharedComponent> components_;
  TextMap<std::shared_ptr<Gate>> destinations_;
  size_t sweep_above_ = 0;
  std::deque<Pager> pagers_;
  OutageLog outages_;
};

}  // namespace safegate::shard
