#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "simulation/random_setup.h"
#include "simulation/stage.h"

namespace safegate::simulation {

// The referee's books on rates, breakers and pauses. Outputs go by their names, and destinations by their origins.
class TrafficWatch {
 public:
  explicit TrafficWatch(Stage& stage) : stage_(stage) {}

  void on_setup(const Setup& setup);
  // Only what the disk has as stopped outlasts the process.
  void on_exit(const std::set<std::string>& stopped);
  void on_switch_asked(uint64_t ticket, const std::string& name, bool stop) { switches_[ticket] = {name, stop}; }
  void on_verdict(uint64_t ticket, engine::Verdict verdict);

  void on_send(const Copy& copy);
  void on_finish(const Copy& copy, const engine::Outcome& outcome);

  // The earliest time at which pauses and breakers let the copy be sent, or take its output's fallback.
  Instant free_from(const config::Graph& graph, const Copy& copy);
  bool breaker_was_open_since(const std::string& output, Instant time);

 private:
  struct Book {
    void set_breaker(const std::optional<config::BreakerSettings>& settings, Instant now);
    void close(Instant now);

    std::optional<config::BreakerSettings> breaker;
    uint32_t failures = 0;
    // Set while the breaker is open.
    std::optional<Instant> cooled_at;
    Instant closed_at;
    const Copy* probe = nullptr;

    std::chrono::nanoseconds spacing{};
    // Those since the rate was set.
    std::vector<Instant> starts;
  };

  void check_rate(const std::string& origin, Book& book);

  Stage& stage_;
  std::map<std::string, Book> books_;
  std::map<uint64_t, std::pair<std::string, bool>> switches_;
  std::set<std::string> stopped_;
};

}  // namespace safegate::simulation
