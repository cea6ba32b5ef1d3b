#pragma once

#include <string>

#include "simulation/stage.h"

namespace safegate::simulation {

struct Report {
  std::string fault;  // Empty if every promise was kept.
  std::string story;  // If it was asked for.
};

// Runs the gateway through a spell of traffic and mishaps, and then through calm until it has nothing left to do. The
// seed decides everything.
Report simulate(uint64_t seed, bool with_story, Sightings& sightings);

}  // namespace safegate::simulation
