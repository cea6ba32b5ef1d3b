#include "app/verified_inputs.h"

#include <fmt/core.h>

#include <algorithm>

#include "inputs/http_input.h"

namespace safegate::app {

bool has_only_verified_inputs(const config::Graph& graph) {
  bool has_any = false;
  for (const auto& [name, component] : graph.components) {
    if (inputs::http_input_settings(component) == nullptr) continue;
    if (!inputs::is_verified_input(component)) return false;
    has_any = true;
  }
  return has_any;
}

}  // namespace safegate::app
