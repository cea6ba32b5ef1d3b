#pragma once

#include <string_view>

#include "simulation/random_setup.h"

// The configuration that every simulated node has. Its shape is fixed, so that where each message must go is known.
namespace safegate::simulation {

inline constexpr const char* kInputs[] = {"single", "fan-out", "chain", "sequence", "throttle", "http-safe"};
inline constexpr std::string_view kLimitedOrigin = "http://limited";

Setup cluster_setup(SimulationContext& sim);

}  // namespace safegate::simulation
