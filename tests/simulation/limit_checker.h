#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "simulation/random_setup.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

// Checks that attempts respect rates, breakers, pauses and flows' limits. Outputs are keyed by their names,
// destinations by their origins, flows by their keys, and a flow's breakers by a name and that key. The
// InvariantChecker owns it.
class LimitChecker {
 public:
  explicit LimitChecker(SimulationContext& sim) : sim_(sim) {}

  void on_setup(const Setup& setup);
  // Resets all state but `stopped`, since only what the disk records as stopped outlasts the process.
  void on_exit(const std::set<std::string>& stopped);
  void on_control_change_asked(uint64_t request_id, const std::string& name, bool stop) {
    control_changes_[request_id] = {name, stop};
    if (stop) ever_stopped_.insert(name);
  }
  void on_commit_result(uint64_t request_id, engine::CommitResult commit_result);

  void on_send(const Copy& copy);
  void on_finish(const Copy& copy, const engine::Outcome& outcome);

  // Returns the earliest time at which pauses and breakers let the copy be sent, or take its output's fallback.
  Instant free_from(const config::Graph& graph, const Copy& copy);
  // Others may pass such a copy at an ordered output.
  bool has_been_paused(const Copy& copy) const { return ever_stopped_.contains(engine::flow_key(copy.owner)); }
  bool is_paused(const Copy& copy) const { return stopped_.contains(engine::flow_key(copy.owner)); }
  bool breaker_was_open_since(const Copy& copy, Instant time);

 private:
  struct LimitState {
    void set_breaker(const std::optional<config::BreakerSettings>& settings, Instant now);
    void close(Instant now);

    std::optional<config::BreakerSettings> breaker;
    uint32_t failures = 0;
    // When the cooldown ends. It is set only while the breaker is open.
    std::optional<Instant> cooled_at;
    Instant closed_at;
    const Copy* probe = nullptr;

    std::chrono::nanoseconds spacing{};
    // The start of each attempt since the rate was set.
    std::vector<Instant> starts;
  };

  void check_flow(const Copy& copy);
  // Returns the state of the breaker that guards the copy at that output or destination.
  LimitState& breaker_of(const Copy& copy, const std::string& name);
  void check_rate(const std::string& origin, LimitState& limit_state);

  SimulationContext& sim_;
  std::map<std::string, LimitState> limit_states_;
  std::map<uint64_t, std::pair<std::string, bool>> control_changes_;
  std::set<std::string> stopped_;
  std::set<std::string> ever_stopped_;
  // The outputs that have had no receiver in some setup of this run, and those that have been ordered.
  std::set<std::string> internal_outputs_, ordered_outputs_;
  std::map<std::string, std::set<const Copy*>> in_flight_by_flow_;
};

}  // namespace safegate::simulation
