#include "simulation/limit_checker.h"

#include "engine/action_rules.h"

#include <algorithm>

namespace safegate::simulation {
namespace {

// The rate limiter makes up for starts that it missed by less than this.
constexpr Duration kCatchUp = 10ms;

bool has_own_limits(const Copy& copy) { return !copy.owner.flow.empty() && copy.component != config::kCallback; }

}  // namespace

void LimitChecker::LimitState::set_breaker(const std::optional<config::BreakerSettings>& settings, Instant now) {
  breaker = settings;
  if (!breaker) close(now);
}

void LimitChecker::LimitState::close(Instant now) {
  failures = 0;
  if (std::exchange(cooled_at, std::nullopt)) closed_at = now;
}

void LimitChecker::on_setup(const Setup& setup) {
  const auto set_breakers = [&](const std::string& name, const std::optional<config::BreakerSettings>& settings) {
    limit_states_[name].set_breaker(settings, sim_.now);
    limit_states_[name + "shop"].set_breaker(settings, sim_.now);
    for (const Owner& owner : all_owners())
      limit_states_[name + engine::flow_key(owner)].set_breaker(settings, sim_.now);
  };
  for (const auto& [name, output] : setup.graph->components) {
    set_breakers(name, output.breaker);
    if (!engine::has_receiver(&output)) internal_outputs_.insert(name);
    if (output.ordered) ordered_outputs_.insert(name);
  }
  for (const char* origin : kOrigins) {
    const engine::DestinationLimits& limits = setup.destinations.limits(origin);
    LimitState& limit_state = limit_states_[origin];
    set_breakers(origin, limits.breaker);
    if (std::exchange(limit_state.spacing, limits.spacing) != limits.spacing) limit_state.starts.clear();
  }
}

void LimitChecker::on_exit(const std::set<std::string>& stopped) {
  limit_states_.clear();
  control_changes_.clear();
  internal_outputs_.clear();
  ordered_outputs_.clear();
  in_flight_by_flow_.clear();
  stopped_ = stopped;
}

void LimitChecker::on_commit_result(uint64_t request_id, engine::CommitResult commit_result) {
  const auto change = control_changes_.extract(request_id);
  if (!change || commit_result != engine::CommitResult::stored) return;
  const auto& [name, stop] = change.mapped();
  if (stop) {
    stopped_.insert(name);
  } else {
    stopped_.erase(name);
  }
}

void LimitChecker::on_send(const Copy& copy) {
  const uint64_t number = copy.handle.sequence;
  sim_.require(!stopped_.contains(copy.destination), "#{} was sent to a paused destination", number);
  if (has_own_limits(copy) && !internal_outputs_.contains(copy.component)) check_flow(copy);
  for (const std::string& name : {copy.component, copy.destination}) {
    check_rate(name, limit_states_[name]);
    LimitState& limit_state = breaker_of(copy, name);
    if (!limit_state.cooled_at) continue;
    sim_.cover(name == copy.component ? "a probe of an output" : "a probe of a destination");
    if (has_own_limits(copy)) sim_.cover("a probe of a flow");
    sim_.require(sim_.now >= *limit_state.cooled_at, "#{} was sent while the breaker of {} cooled", number, name);
    sim_.require(std::exchange(limit_state.probe, &copy) == nullptr, "#{} is a second probe of {}", number, name);
  }
}

void LimitChecker::check_flow(const Copy& copy) {
  const std::string key = engine::flow_key(copy.owner);
  const FlowLimits limits = limits_of_flow(copy.owner.flow);
  sim_.require(!stopped_.contains(key), "#{} was sent while its flow was paused", copy.handle.sequence);
  if (ordered_outputs_.contains(copy.component)) return;
  std::set<const Copy*>& in_flight = in_flight_by_flow_[key];
  in_flight.insert(&copy);
  sim_.require(limits.concurrency == 0 || in_flight.size() <= limits.concurrency, "{} has too many in flight", key);
  limit_states_[key].spacing = limits.spacing;
  check_rate(key, limit_states_[key]);
}

LimitChecker::LimitState& LimitChecker::breaker_of(const Copy& copy, const std::string& name) {
  return limit_states_[has_own_limits(copy) ? name + engine::flow_key(copy.owner) : name + copy.owner.sender];
}

void LimitChecker::check_rate(const std::string& origin, LimitState& limit_state) {
  if (limit_state.spacing == 0ns) return;
  auto gaps = std::ssize(limit_state.starts);
  for (const Instant start : limit_state.starts) {
    const Duration window = sim_.now - start;
    sim_.require(gaps * limit_state.spacing <= window + kCatchUp, "{} had {} starts in {} us", origin, gaps + 1,
                 window.count());
    if (gaps > 2 && gaps * limit_state.spacing > window - kCatchUp) sim_.cover("a destination at its full rate");
    --gaps;
  }
  limit_state.starts.push_back(sim_.now);
}

// Every connection error of the simulated network says that the receiver is down, and every other answer that it is up.
void LimitChecker::on_finish(const Copy& copy, const engine::Outcome& outcome) {
  using Kind = engine::Outcome::Kind;
  in_flight_by_flow_[engine::flow_key(copy.owner)].erase(&copy);
  for (const std::string& name : {copy.component, copy.destination}) {
    LimitState& limit_state = breaker_of(copy, name);
    const bool was_probe = limit_state.probe == &copy;
    if (was_probe) limit_state.probe = nullptr;
    if (outcome.kind == Kind::postponed || !limit_state.breaker) continue;
    if (outcome.kind != Kind::connection_error) {
      limit_state.close(sim_.now);
    } else if (limit_state.cooled_at ? was_probe : ++limit_state.failures >= limit_state.breaker->failures) {
      sim_.trace("the breaker of {} opens", name);
      limit_state.cooled_at = sim_.now + limit_state.breaker->cooldown;
    }
  }
}

Instant LimitChecker::free_from(const config::Graph& graph, const Copy& copy) {
  if (stopped_.contains(copy.destination)) {
    sim_.cover("a copy that waited at a paused destination");
    return kNever;
  }
  if (has_own_limits(copy) && stopped_.contains(engine::flow_key(copy.owner))) {
    sim_.cover("a copy that waited in a paused flow");
    return kNever;
  }
  const Instant by_output = breaker_of(copy, copy.component).cooled_at.value_or(Instant());
  const config::Component* output = graph.find(copy.component);
  if (output == nullptr || (by_output > std::max(sim_.now, copy.due) && !output->on_failure.empty())) return {};
  return std::max(by_output, breaker_of(copy, copy.destination).cooled_at.value_or(Instant()));
}

bool LimitChecker::breaker_was_open_since(const Copy& copy, Instant time) {
  const LimitState& limit_state = breaker_of(copy, copy.component);
  return limit_state.cooled_at || (limit_state.closed_at != Instant() && limit_state.closed_at >= time);
}

}  // namespace safegate::simulation
