#pragma once

#include <string>

#include "simulation/simulation_context.h"

namespace safegate::simulation {

// Runs a cluster through random traffic and faults, lets it come to rest, and leaves the first broken promise in
// `sim.fault`. The nodes' indexes go into the folder.
void simulate_cluster(SimulationContext& sim, const std::string& folder);

}  // namespace safegate::simulation
