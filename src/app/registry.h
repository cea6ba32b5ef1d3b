#pragma once

#include "config/component_type.h"

namespace safegate::app {

// Every type of component that a file may use.
const config::Registry& component_registry();

}  // namespace safegate::app
