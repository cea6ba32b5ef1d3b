#pragma once

#include <algorithm>
#include <map>

#include "base/event_notifier.h"
#include "cluster/context.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

using cluster::Done;

// One machine's clocks, which differ from the simulation's by fixed amounts.
struct SkewedClock final : Clock {
  SkewedClock(const SimulationContext& context, Duration timeline_lead, Duration wall_lead)
      : sim(context), lead(timeline_lead), skew(wall_lead) {}

  ClockReading read() const override { return {sim.now + lead, sim.read().wall + skew}; }

  const SimulationContext& sim;
  const Duration lead;
  const Duration skew;
};

// A shard's event loop. It has an iteration only when a real one would, so a wake-up that is lost stays lost. Its node
// owns it, and its tasks end with that.
class SimulatedLoop {
 public:
  explicit SimulatedLoop(const SkewedClock& clock) : timers(clock.read().instant), clock_(clock) {}

  void after(Duration wait, Done task) { tasks_.emplace(clock_.sim.now + wait, std::move(task)); }
  void post(Done task) { after(0s, std::move(task)); }
  void wake() { is_awake_ = true; }

  // Returns the simulation's time of the next iteration.
  Instant next_turn() {
    is_awake_ |= notifier.consume();
    if (is_awake_) return clock_.sim.now;
    const Instant timer = timers.next_wake();
    return std::min(timer == kNever ? kNever : timer - clock_.lead, tasks_.empty() ? kNever : tasks_.begin()->first);
  }

  // Runs the tasks and the timers that are due, with which an iteration begins.
  void begin_turn() {
    while (!tasks_.empty() && tasks_.begin()->first <= clock_.sim.now) tasks_.extract(tasks_.begin()).mapped()();
    timers.advance(clock_.read().instant);
    notifier.consume();
    is_awake_ = false;
  }

  TimerWheel timers;
  EventNotifier notifier;

 private:
  const SkewedClock& clock_;
  std::multimap<Instant, Done> tasks_;
  bool is_awake_ = true;
};

}  // namespace safegate::simulation
