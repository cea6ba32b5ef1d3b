#pragma once

#include <optional>

#include "engine/output.h"
#include "simulation/stage.h"

namespace safegate::simulation {

// Decides what comes of attempts.
class Network {
 public:
  struct Fate {
    engine::Outcome outcome;
    // None if the attempt finishes within send().
    std::optional<Duration> delay;
  };

  explicit Network(Stage& stage)
      : stage_(stage),
        failing_percent_(stage.one_of({5, 30, 80})),
        slowest_(stage.one_of<Duration>({200us, 5ms, 80ms})) {}

  // From then on attempts succeed, so that even retries without a limit end.
  void heal() { failing_percent_ = 0; }

  Fate decide(const config::Component& output, const Copy& copy) {
    using Kind = engine::Outcome::Kind;
    Fate fate;
    engine::Outcome& outcome = fate.outcome;
    if (output.type == "router") {
      outcome.inputs = stage_.one_of<std::vector<std::string>>({{"r1"}, {"r2"}, {"r1", "r2"}, {"r1", "unknown"}});
    }
    if (output.type == "router" || output.type == "sink" || output.type == "redirector") return fate;

    if (stage_.chance(95)) fate.delay = stage_.up_to(slowest_);
    if (output.duty == config::Duty::filter) {
      outcome = run_filter(copy);
      return fate;
    }
    if (stage_.chance(failing_percent_)) {
      outcome.kind =
          stage_.one_of({Kind::connection_error, Kind::connection_error, Kind::message_error, Kind::postponed});
      outcome.cause = stage_.one_of({Cause::refused, Cause::target_denied});
    }
    if (outcome.kind == Kind::connection_error && stage_.chance(20)) {
      outcome.timed_out = true;
      if (output.mode == config::Mode::out_in && stage_.chance(70)) outcome.cause = Cause::no_reply;
      fate.delay = stage_.one_of<Duration>({200ms, 3s});
    } else if (outcome.kind != Kind::postponed) {
      outcome.status = outcome.kind == Kind::sent ? 200 : 503;
      if (outcome.kind == Kind::connection_error && stage_.chance(15)) outcome.retry_after = stage_.up_to(4s);
      if (output.mode == config::Mode::out_in || output.name == config::kForward) {
        outcome.reply = std::make_shared<Content>();
      }
    }
    return fate;
  }

 private:
  engine::Outcome run_filter(const Copy& copy) {
    if (stage_.chance(10)) return {.kind = engine::Outcome::Kind::message_error, .cause = Cause::script_error};
    auto result = std::make_shared<engine::ScriptResult>();
    result->emitted.resize(stage_.one_of({0, 1, 1, 1, 2, 3}));
    for (engine::Emission& emission : result->emitted) {
      emission.properties = copy.properties;
      if (stage_.chance(30)) emission.content = std::make_shared<Content>(*copy.content);
      if (stage_.chance(15)) emission.error = "unfit";
    }
    stage_.saw("a filter's result");
    return {.script = std::move(result)};
  }

  Stage& stage_;
  unsigned failing_percent_;
  Duration slowest_;
};

}  // namespace safegate::simulation
