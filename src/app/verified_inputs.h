#pragma once

#include "app/configuration.h"
#include "config/table.h"

// What the http inputs' `verify` and `dedup` mean for the rest of the configuration. Any thread may call.
namespace safegate::app {

// Whether there are http inputs, and every one of them verifies signatures.
bool has_only_verified_inputs(const config::Graph& graph);

}  // namespace safegate::app
