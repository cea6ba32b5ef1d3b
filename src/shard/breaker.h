#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>

#include "engine/destination.h"
#include "engine/output.h"
#include "shard/wait_list.h"

namespace safegate::shard {

// A circuit breaker. It opens after some failures in a row; after its cooldown it lets one probe through at a time, and
// an answer closes it. A SenderBreakers or a SharedFlow owns it. Any thread may call, and while
// nothing fails no call takes the lock.
class Breaker {
 public:
  enum class Admission : uint8_t { refused, given, as_probe };

  void configure(const std::optional<config::BreakerSettings>& settings);

  // Returns the end of the cooldown: zero while the breaker is closed, and kNever while a probe is in flight.
  Instant blocks_attempts_until();
  // Admits or refuses an attempt that starts at once. Unless it is refused, report() must follow.
  Admission ask(Instant now);
  // The outcome is null if the attempt was not made after all.
  void report(Admission admission, const engine::Outcome* outcome, Instant now);

  // Forgets the failures so far.
  void close();

  engine::BreakerState state();
  bool is_enabled() const { return enabled_.load(std::memory_order_relaxed); }
  bool is_open() const { return open_.load(std::memory_order_relaxed); }
  bool has_seen_failure() const { return failures_.load(std::memory_order_relaxed) > 0; }

  // The lanes to wake when the breaker opens or closes, or a probe ends.
  WaitList waiters;

 private:
  std::atomic<bool> enabled_{false};
  std::atomic<bool> open_{false};
  std::atomic<uint32_t> failures_{0};
  std::mutex mutex_;
  config::BreakerSettings settings_;
  Instant cooled_at_;
  bool probing_ = false;
};

// The breakers of one output or destination: one for each sender, so that no sender's failures stop another. Its shared
// record owns it, and any thread may call.
class SenderBreakers {
 public:
  void configure(const std::optional<config::BreakerSettings>& settings);
  // The breaker lasts as long as this object. Anonymous senders share the one with the empty name.
  Breaker& of(const std::string& sender);
  engine::BreakerSummary summary();

 private:
  std::mutex mutex_;
  std::optional<config::BreakerSettings> settings_;
  std::map<std::string, Breaker> breakers_;
};

}  // namespace safegate::shard
