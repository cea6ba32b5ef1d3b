#include "shard/shared_limits.h"

#include <algorithm>

namespace safegate::shard {
namespace {

// While there are no more destinations or flows than this, an idle one keeps its breaker's state and its health.
constexpr size_t kRecordsRemembered = 16'384;

// Shards take the lock for each new lane, so a caller holds it only while the records are copied.
template <typename Map>
auto records_in(const Map& records, const engine::KeyRange& range) {
  std::vector<std::pair<std::string, typename Map::mapped_type>> found;
  for (auto each = records.lower_bound(range.from); each != records.end() && found.size() < range.limit; ++each) {
    found.emplace_back(*each);
  }
  return found;
}

// New references are made only under the lock, so a record that nothing else refers to stays that way.
template <typename Map>
void forget_if_unused(Map& records, std::string_view key, typename Map::mapped_type record) {
  if (record.use_count() == 2 && !record->paused && !record->was_used) records.erase(records.find(key));
}

}  // namespace

void SharedLimits::configure(const config::Graph& graph, const engine::DestinationSettings& destinations) {
  const std::lock_guard lock(mutex_);
  settings_ = destinations;
  output_breakers_.clear();
  limited_outputs_.clear();
  for (const auto& [name, each] : graph.components) {
    components_[name].semaphore.set_limit(each.ordered ? 1 : each.concurrency);
    components_[name].breakers.configure(each.breaker);
    if (each.breaker) output_breakers_[name] = *each.breaker;
    // A call is made under the limits of the output that is called.
    if (each.ordered || each.concurrency != 0 || !each.calls.empty()) limited_outputs_.insert(name);
  }
  for (const auto& [origin, destination] : destinations_) apply_settings(origin, *destination);
  for (const auto& [key, flow] : flows_)
    flow->configure([this](std::string_view name) { return breaker_settings(name); });
}

std::optional<config::BreakerSettings> SharedLimits::breaker_settings(std::string_view name) const {
  if (engine::is_origin(name)) return settings_.limits(name).breaker;
  const auto found = output_breakers_.find(name);
  return found == output_breakers_.end() ? std::nullopt : std::optional(found->second);
}

void SharedLimits::apply_settings(std::string_view origin, SharedDestination& destination) const {
  if (!origin.empty()) destination.configure(settings_.limits(origin));
}

SharedComponent& SharedLimits::component(std::string_view name) {
  const std::lock_guard lock(mutex_);
  return components_[std::string(name)];
}

std::shared_ptr<SharedDestination> SharedLimits::destination(std::string_view origin, Instant now) {
  const std::lock_guard lock(mutex_);
  if (const auto found = destinations_.find(origin); found != destinations_.end()) return found->second;
  if (destinations_.size() > std::max(sweep_destinations_above_, kRecordsRemembered)) {
    forget_idle_destinations(now);
    sweep_destinations_above_ = 2 * destinations_.size();
  }
  auto destination = std::make_shared<SharedDestination>();
  apply_settings(origin, *destination);
  return destinations_[std::string(origin)] = std::move(destination);
}

std::shared_ptr<SharedFlow> SharedLimits::flow(const Owner& owner, Instant now) {
  std::string key = engine::flow_key(owner);
  const std::lock_guard lock(mutex_);
  if (const auto found = flows_.find(key); found != flows_.end()) return found->second;
  if (flows_.size() > std::max(sweep_flows_above_, kRecordsRemembered)) {
    std::erase_if(flows_, [&](const auto& each) { return each.second.use_count() == 1 && each.second->is_idle(now); });
    sweep_flows_above_ = 2 * flows_.size();
  }
  return flows_[std::move(key)] = std::make_shared<SharedFlow>();
}

std::shared_ptr<Breaker> SharedLimits::breaker_of(SharedFlow& flow, const std::string& name) {
  const std::lock_guard lock(mutex_);
  return flow.breaker(name, breaker_settings(name));
}

void SharedLimits::release(const engine::LaneName& lane, std::shared_ptr<SharedDestination> destination,
                           std::shared_ptr<SharedFlow> flow) {
  const std::lock_guard lock(mutex_);
  forget_if_unused(destinations_, lane.destination, std::move(destination));
  if (!flow) return;
  flow->release_breaker(lane.component);
  flow->release_breaker(lane.destination);
  forget_if_unused(flows_, engine::flow_key(lane.owner), std::move(flow));
}

void SharedLimits::forget_idle_destinations(Instant now) {
  TextMap<std::vector<Instant>> latest_changes;
  for (const auto& [origin, destination] : destinations_) {
    for (const auto& [output, changed] : destination->changes()) latest_changes[output].push_back(changed);
  }
  for (auto& [output, times] : latest_changes) {
    std::ranges::sort(times, std::ranges::greater());
    times.resize(std::min(times.size(), engine::kLanesRemembered));
  }
  const auto is_remembered = [&](const std::pair<std::string, Instant>& change) {
    const std::vector<Instant>& times = latest_changes[change.first];
    return times.empty() || change.second >= times.back();
  };
  std::erase_if(destinations_, [&](const auto& entry) {
    SharedDestination& destination = *entry.second;
    return entry.second.use_count() == 1 && !destination.paused && !destination.limit.rate.remembers_anything(now) &&
           std::ranges::none_of(destination.changes(), is_remembered);
  });
}

void SharedLimits::restore(const std::vector<engine::LaneHealth>& lanes, Instant now) {
  for (const engine::LaneHealth& lane : lanes) {
    const std::shared_ptr<SharedDestination> shared = destination(lane.origin, now);
    shared->was_used = true;
    if (shared->monitor(lane.output).restore(lane) && lane.failing() && !lane.origin.empty()) shared->failing = true;
  }
}

std::vector<engine::DestinationState> SharedLimits::destinations(const engine::KeyRange& origins, ClockReading now) {
  std::unique_lock lock(mutex_);
  const auto known = records_in(destinations_, origins);
  lock.unlock();
  std::vector<engine::DestinationState> states;
  for (const auto& [origin, destination] : known) states.push_back(destination->state(origin, now));
  return states;
}

std::vector<engine::FlowState> SharedLimits::flows(const engine::KeyRange& keys) {
  std::unique_lock lock(mutex_);
  const auto known = records_in(flows_, keys);
  lock.unlock();
  std::vector<engine::FlowState> states;
  for (const auto& [key, flow] : known) states.push_back(flow->state(engine::owner_of_flow_key(key)));
  return states;
}

void SharedLimits::set_stopped(std::string_view name, bool stopped) {
  const auto set = [stopped](std::atomic<bool>& flag, WaitList& waiters) {
    flag = stopped;
    waiters.wake_all();
  };
  if (engine::is_flow_key(name)) {
    const std::shared_ptr<SharedFlow> shared = flow(engine::owner_of_flow_key(name), Instant());
    set(shared->paused, shared->waiters);
  } else if (engine::is_origin(name)) {
    const std::shared_ptr<SharedDestination> shared = destination(name, Instant());
    set(shared->paused, shared->waiters);
  } else {
    set(component(name).stopped, component(name).waiters);
  }
}

void SharedLimits::close_breakers(const Owner& flow) {
  const std::lock_guard lock(mutex_);
  if (const auto found = flows_.find(engine::flow_key(flow)); found != flows_.end()) found->second->close_breakers();
}

bool SharedLimits::is_stopped(std::string_view name) {
  if (engine::is_component_name(name)) return component(name).stopped;
  const std::lock_guard lock(mutex_);
  const auto is_paused = [name](const auto& records) {
    const auto found = records.find(name);
    return found != records.end() && found->second->paused;
  };
  return engine::is_origin(name) ? is_paused(destinations_) : is_paused(flows_);
}

bool SharedLimits::constrains(const engine::LaneKey& lane) {
  if (is_stopped(lane.component) || (!lane.destination.empty() && is_stopped(lane.destination))) return true;
  const std::lock_guard lock(mutex_);
  if (limited_outputs_.contains(lane.component)) return true;
  const engine::DestinationLimits& limits = settings_.limits(lane.destination);
  return !lane.destination.empty() && (limits.states_concurrency || limits.spacing != limits.spacing.zero());
}

Waker& SharedLimits::add_waker(EventNotifier& notifier, bool stores_limits) {
  const std::lock_guard lock(mutex_);
  Waker& waker = wakers_.emplace_back(notifier);
  if (stores_limits) storing_limits_.push_back(&waker);
  return waker;
}

void SharedLimits::announce_limits(const Owner& flow, const engine::StatedLimits& limits, const Waker& own) {
  const std::lock_guard lock(mutex_);
  for (Waker* waker : storing_limits_) {
    if (waker != &own) waker->tell(flow, limits);
  }
}

}  // namespace safegate::shard
