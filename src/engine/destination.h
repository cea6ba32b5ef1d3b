#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "config/graph.h"
#include "engine/health.h"
#include "message/copy.h"

// The settings and the state of destinations. These are plain values that any thread may use.
namespace safegate::engine {

// The limits of one destination, which hold for the whole process and not for each shard.
struct DestinationLimits {
  uint32_t concurrency = 256;
  // The rate limit, as the time from one attempt's start to the next's. Zero means no limit.
  std::chrono::nanoseconds spacing{};
  std::optional<config::BreakerSettings> breaker;
  // The configuration gives the concurrency, which is otherwise only a guard against flooding the receiver.
  bool states_concurrency = false;
};

struct DestinationSettings {
  const DestinationLimits& limits(std::string_view origin) const {
    const auto found = by_origin.find(origin);
    return found == by_origin.end() ? defaults : found->second;
  }

  DestinationLimits defaults;
  // Each entry already includes the defaults that it does not override.
  TextMap<DestinationLimits> by_origin;
};

enum class BreakerState : uint8_t { off, closed, open, probing };

// The breakers that the senders have at one destination or output.
struct BreakerSummary {
  // The state that is furthest from closed.
  BreakerState state = BreakerState::off;
  // The senders whose breakers are open or probing, sorted. Anonymous senders have the empty name.
  std::vector<std::string> open_for;
};

// What the running process knows of a destination.
struct DestinationState {
  // The origin is empty for the lanes of outputs that have no destination.
  std::string origin;
  bool paused = false;
  BreakerSummary breakers;
  // There is one lane for each output that has had a message for the destination.
  std::vector<LaneHealth> lanes;
};

// A part of a sorted list: the first `limit` keys that are not before `from`.
struct KeyRange {
  static KeyRange only(std::string key) { return {std::move(key), 1, true}; }

  std::string from;
  size_t limit = SIZE_MAX;
  // The caller wants no key but `from`, so a reader need not go on to the next.
  bool is_one_key = false;
};

// The keys of a list of backlogs: origins, or what flow_key() gives.
enum class BacklogOrder : uint8_t { by_destination, by_flow };

// What one sender has waiting at one output for one destination or flow, attempts in flight included.
struct Backlog {
  std::string key;
  std::string output;
  uint64_t copies = 0;
  WallTime oldest_arrival;
  std::string sender;
  // The latest attempt of the oldest copy, if that failed.
  std::optional<Event> last_failure;
};

}  // namespace safegate::engine
