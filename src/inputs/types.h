#pragma once

#include "config/component_type.h"

namespace safegate::inputs {

// Adds every type of input, and sets the built-in http-safe.
void register_types(config::Registry& registry);

}  // namespace safegate::inputs
