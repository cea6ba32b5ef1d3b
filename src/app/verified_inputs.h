#pragma once

#include "app/configuration.h"
#include "config/table.h"

// What the http inputs' `verify` and `dedup` mean for the rest of the configuration. Any thread may call.
namespace safegate::app {

// Whether there are http inputs, and every one of them verifies signatures.
bool has_only_verified_inputs(const config::Graph& graph);

// Limits the inputs' dedup windows to what a cluster can keep, and records a mistake for each that asks for more.
void fit_dedup_windows_to_cluster(const config::Table& section, Configuration& configuration);

// Returns the longest time for which intake keeps any dedup key.
Duration widest_dedup_window(const Configuration& configuration);

}  // namespace safegate::app
