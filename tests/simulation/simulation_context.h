#pragma once

#include <fmt/core.h>

#include <functional>
#include <initializer_list>
#include <map>
#include <random>
#include <string>

#include "base/time.h"

namespace safegate::simulation {

// How often each noteworthy thing has happened.
using CoverageCounts = std::map<std::string_view, uint64_t>;

// What every part of one simulation shares: the time, the random numbers, the scheduled events, and the first fault
// found. simulate() owns it, and the whole simulation runs on one thread.
class SimulationContext final : public Clock {
 public:
  SimulationContext(uint64_t seed, bool tracing, CoverageCounts& coverage)
      : random_(seed), tracing_(tracing), coverage_(coverage) {}

  // The wall clock is far from the timeline, so that code which mixes up the two fails.
  ClockReading read() const override { return {now, WallTime(now.time_since_epoch() + 1000h)}; }

  // The standard's distributions differ between libraries, and a seed must mean the same everywhere.
  uint64_t below(uint64_t bound) { return random_() % bound; }
  bool chance(unsigned percent) { return below(100) < percent; }
  Duration up_to(Duration longest) { return Duration(below(longest.count() + 1)); }
  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

  // An event that the gateway's process owns is dropped when the process ends. The world's events go on.
  enum class Lifetime { process, world };
  void after(Duration wait, Lifetime lifetime, std::function<void()> action) {
    events_.emplace(now + wait, ScheduledEvent{lifetime, std::move(action)});
  }
  void forget_process() {
    std::erase_if(events_, [](const auto& entry) { return entry.second.lifetime == Lifetime::process; });
  }
  Instant next_event() const { return events_.empty() ? kNever : events_.begin()->first; }
  void run_next_event() { events_.extract(events_.begin()).mapped().action(); }

  template <typename... Args>
  void trace(fmt::format_string<Args...> format, Args&&... args) {
    if (!tracing_) return;
    trace_text += fmt::format("{:>10} {}\n", (now - kStart).count(), fmt::format(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  void require(bool holds, fmt::format_string<Args...> format, Args&&... args) {
    if (!holds && fault.empty()) fault = fmt::format(format, std::forward<Args>(args)...);
  }
  void cover(std::string_view literal) { ++coverage_[literal]; }

  static constexpr Instant kStart{1000h};
  Instant now = kStart;
  std::string fault;
  std::string trace_text;

 private:
  struct ScheduledEvent {
    Lifetime lifetime;
    std::function<void()> action;
  };

  std::mt19937_64 random_;
  bool tracing_;
  CoverageCounts& coverage_;
  std::multimap<Instant, ScheduledEvent> events_;
};

}  // namespace safegate::simulation
