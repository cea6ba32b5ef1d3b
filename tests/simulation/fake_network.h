#pragma once

#include <optional>

#include "engine/output.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

// Decides at random the outcome and the duration of each attempt. The World owns it.
class FakeNetwork {
 public:
  struct PlannedOutcome {
    engine::Outcome outcome;
    // There is no delay if the attempt finishes within send().
    std::optional<Duration> delay;
  };

  explicit FakeNetwork(SimulationContext& sim)
      : sim_(sim), failing_percent_(sim.one_of({5, 30, 80})), slowest_(sim.one_of<Duration>({200us, 5ms, 80ms})) {}

  // Makes every later attempt succeed, so that even retries without a limit end.
  void heal() { failing_percent_ = 0; }

  // If this is set, it decides in place of chance.
  std::function<PlannedOutcome(const Copy&)> script;

  PlannedOutcome decide(const config::Component& output, const Copy& copy) {
    using Kind = engine::Outcome::Kind;
    if (script) return script(copy);
    PlannedOutcome planned;
    engine::Outcome& outcome = planned.outcome;
    if (output.type == "router") {
      outcome.inputs = sim_.one_of<std::vector<std::string>>({{"r1"}, {"r2"}, {"r1", "r2"}, {"r1", "unknown"}});
    }
    if (output.type == "router" || output.type == "sink" || output.type == "redirector") return planned;

    if (sim_.chance(95)) planned.delay = sim_.up_to(slowest_);
    if (output.category == config::OutputCategory::filter) {
      outcome = run_filter(copy);
      return planned;
    }
    if (sim_.chance(failing_percent_)) {
      outcome.kind =
          sim_.one_of({Kind::connection_error, Kind::connection_error, Kind::message_error, Kind::postponed});
      outcome.cause = sim_.one_of({Cause::refused, Cause::target_denied});
    }
    if (outcome.kind == Kind::connection_error && sim_.chance(20)) {
      outcome.timed_out = true;
      if (output.mode == config::Mode::out_in && sim_.chance(70)) outcome.cause = Cause::no_reply;
      planned.delay = sim_.one_of<Duration>({200ms, 3s});
    } else if (outcome.kind != Kind::postponed) {
      outcome.status = outcome.kind == Kind::sent ? 200 : 503;
      if (outcome.kind == Kind::connection_error && sim_.chance(15)) outcome.retry_after = sim_.up_to(4s);
      if (output.mode == config::Mode::out_in || output.name == config::kForward) {
        outcome.reply = std::make_shared<Content>();
      }
    }
    return planned;
  }

 private:
  engine::Outcome run_filter(const Copy& copy) {
    if (sim_.chance(10)) return {.kind = engine::Outcome::Kind::message_error, .cause = Cause::script_error};
    auto result = std::make_shared<engine::ScriptResult>();
    result->emitted.resize(sim_.one_of({0, 1, 1, 1, 2, 3}));
    for (engine::EmittedMessage& emission : result->emitted) {
      emission.properties = copy.properties;
      if (sim_.chance(30)) emission.content = std::make_shared<Content>(*copy.content);
      if (sim_.chance(15)) emission.error = "unfit";
    }
    sim_.cover("a filter's result");
    return {.script = std::move(result)};
  }

  SimulationContext& sim_;
  unsigned failing_percent_;
  Duration slowest_;
};

}  // namespace safegate::simulation
