#include "shard/shared_records.h"

#include <algorithm>
#include <utility>

namespace safegate::shard {
namespace {

// Past this many, a flow's breaker goes with its last lane even if it has seen failures.
constexpr size_t kBreakersRemembered = 1000;

}  // namespace

void SharedDestination::configure(const engine::DestinationLimits& limits) {
  limit.concurrency.set_limit(limits.concurrency);
  limit.rate.configure(limits.spacing);
  breakers.configure(limits.breaker);
}

LaneMonitor& SharedDestination::monitor(std::string_view output) {
  const std::lock_guard lock(mutex_);
  return monitors_[std::string(output)];
}

engine::DestinationState SharedDestination::state(const std::string& origin, ClockReading now) {
  engine::DestinationState state{origin, paused, breakers.summary()};
  const std::lock_guard lock(mutex_);
  for (const auto& [output, each] : monitors_) {
    engine::LaneHealth& lane = state.lanes.emplace_back(each.read(now));
    lane.output = output;
    lane.origin = origin;
  }
  return state;
}

std::vector<std::pair<std::string, Instant>> SharedDestination::changes() {
  std::vector<std::pair<std::string, Instant>> changes;
  const std::lock_guard lock(mutex_);
  for (const auto& [output, each] : monitors_) {
    if (const Instant changed = each.changed(); changed != Instant()) changes.emplace_back(output, changed);
  }
  return changes;
}

bool SharedFlow::adopt(const FlowLimits& stated, WallTime arrival) {
  const std::lock_guard lock(mutex_);
  const FlowLimits before = limits_;
  if (stated.concurrency != 0 && arrival >= concurrency_stated_) {
    concurrency_stated_ = arrival;
    limits_.concurrency = stated.concurrency;
  }
  if (stated.spacing != stated.spacing.zero() && arrival >= spacing_stated_) {
    spacing_stated_ = arrival;
    limits_.spacing = stated.spacing;
  }
  if (limits_ == before) return false;
  changed_ = std::max(arrival, changed_.load() + 1us);
  limit.concurrency.set_limit(limits_.concurrency);
  limit.rate.configure(limits_.spacing);
  waiters.wake_all();
  return true;
}

std::optional<engine::StatedLimits> SharedFlow::limits_since(WallTime time) {
  if (changed_.load(std::memory_order_relaxed) <= time) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return engine::StatedLimits{limits_, changed_};
}

engine::FlowState SharedFlow::state(Owner owner) {
  const std::lock_guard lock(mutex_);
  engine::FlowState state{std::move(owner), paused, engine::BreakerState::off, in_flight, limits_};
  for (const auto& [name, each] : breakers_) state.breaker = std::max(state.breaker, each->state());
  return state;
}

bool SharedFlow::is_idle(Instant now) {
  const std::lock_guard lock(mutex_);
  return !paused && !limit.rate.remembers_anything(now) && std::ranges::none_of(breakers_, [now](const auto& each) {
    return each.second->blocks_attempts_until() > now;
  });
}

std::shared_ptr<Breaker> SharedFlow::breaker(const std::string& name,
                                             const std::optional<config::BreakerSettings>& settings) {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<Breaker>& each = breakers_[name];
  if (!each) (each = std::make_shared<Breaker>())->configure(settings);
  return each;
}

void SharedFlow::release_breaker(std::string_view name) {
  const std::lock_guard lock(mutex_);
  const auto found = breakers_.find(name);
  if (found == breakers_.end() || found->second.use_count() > 1) return;
  if (!found->second->has_seen_failure() || breakers_.size() > kBreakersRemembered) breakers_.erase(found);
}

void SharedFlow::close_breakers() {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, each] : breakers_) each->close();
}

void SharedFlow::configure(const std::function<std::optional<config::BreakerSettings>(std::string_view)>& settings_of) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, each] : breakers_) each->configure(settings_of(name));
}

}  // namespace safegate::shard
