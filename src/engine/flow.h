#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

#include "engine/destination.h"
#include "message/flow.h"

// The names and the state of flows. These are plain values and pure functions that any thread may use.
namespace safegate::engine {

inline constexpr std::string_view kFlowKeyPrefix = "flow ";

// Returns the text that stands for a flow in a ControlChange and in a list. Keys sort by sender, and then by flow.
inline std::string flow_key(const Owner& owner) {
  return std::string(kFlowKeyPrefix).append(owner.sender).append(" ").append(owner.flow);
}

inline bool is_flow_key(std::string_view name) { return name.starts_with(kFlowKeyPrefix); }

inline Owner owner_of_flow_key(std::string_view key) {
  key.remove_prefix(kFlowKeyPrefix.size());
  const size_t space = std::min(key.find(' '), key.size());
  return {std::string(key.substr(0, space)), std::string(key.substr(std::min(space + 1, key.size())))};
}

// A flow's limits, and the arrival of the message that last changed them.
struct StatedLimits {
  FlowLimits limits;
  WallTime time;
};

// What the running process knows of a flow.
struct FlowState {
  Owner owner;
  bool paused = false;
  // A flow has a breaker for each destination and output that has one. This is the furthest from closed.
  BreakerState breaker = BreakerState::off;
  uint32_t in_flight = 0;
  FlowLimits limits;
};

}  // namespace safegate::engine
