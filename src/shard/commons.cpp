#include "shard/commons.h"

namespace safegate::shard {
namespace {

// Up to this many, a destination that nothing waits for keeps its breaker's state and its last error.
constexpr size_t kDestinationsRemembered = 16'384;

}  // namespace

void SharedDestination::configure(const engine::DestinationLimits& limits) {
  gate.set_limit(limits.concurrency);
  breaker.configure(limits.breaker);
  pacer.configure(limits.spacing);
}

void SharedDestination::note_error(std::string_view detail, WallTime time) {
  const std::lock_guard lock(mutex_);
  last_error_ = detail;
  last_error_time_ = time;
}

engine::DestinationState SharedDestination::state(std::string origin) {
  const std::lock_guard lock(mutex_);
  return {std::move(origin), in_flight, paused, breaker.state(), last_error_, last_error_time_};
}

void Commons::configure(const config::Graph& graph, const engine::Destinations& destinations) {
  const std::lock_guard lock(mutex_);
  settings_ = destinations;
  for (const auto& [name, each] : graph.components) {
    components_[name].gate.set_limit(each.ordered ? 1 : each.concurrency);
    components_[name].breaker.configure(each.breaker);
  }
  for (const auto& [origin, destination] : destinations_) apply_settings(origin, *destination);
}

void Commons::apply_settings(std::string_view origin, SharedDestination& destination) const {
  if (!origin.empty()) destination.configure(settings_.limits(origin));
}

SharedComponent& Commons::component(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return components_[std::string(name)];
}

std::shared_ptr<SharedDestination> Commons::destination(std::string_view origin, Instant now) {
  const std::lock_guard lock(mutex_);
  if (const auto found = destinations_.find(origin); found != destinations_.end()) return found->second;
  if (destinations_.size() > std::max(sweep_above_, kDestinationsRemembered)) {
    // New references are made only here, so a record that nothing else refers to stays that way.
    std::erase_if(destinations_, [&](const auto& entry) {
      return entry.second.use_count() == 1 && !entry.second->paused && !entry.second->pacer.remembers_anything(now);
    });
    sweep_above_ = 2 * destinations_.size();
  }
  auto destination = std::make_shared<SharedDestination>();
  apply_settings(origin, *destination);
  return destinations_[std::string(origin)] = std::move(destination);
}

std::vector<engine::DestinationState> Commons::destinations() {
  // Shards take the lock for each new lane, so it is held only for the copying.
  std::unique_lock lock(mutex_);
  const std::vector<std::pair<std::string, std::shared_ptr<SharedDestination>>> known(destinations_.begin(),
                                                                                      destinations_.end());
  lock.unlock();
  std::vector<engine::DestinationState> states;
  for (const auto& [origin, destination] : known) {
    if (!origin.empty()) states.push_back(destination->state(origin));
  }
  return states;
}

void Commons::set_stopped(std::string_view name, bool stopped) {
  if (engine::is_origin(name)) {
    destination(name, Instant())->paused = stopped;
  } else {
    component(name).stopped = stopped;
  }
  page_all();
}

Pager& Commons::add_pager(Doorbell& doorbell) {
  const std::lock_guard lock(mutex_);
  return pagers_.emplace_back(doorbell);
}

void Commons::page_all() {
  const std::lock_guard lock(mutex_);
  for (Pager& pager : pagers_) pager.page();
}

}  // namespace safegate::shard
