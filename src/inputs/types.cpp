#include "inputs/types.h"

#include "config/schedule.h"
#include "inputs/http_input.h"
#include "inputs/tcp_settings.h"

namespace safegate::inputs {

void register_types(config::Registry& registry) {
  constexpr config::Role kInput = config::Role::input;
  registry.http_safe = {.role = kInput, .name = config::kHttpSafe};
  registry.types.push_back(http_input_type());
  registry.types.push_back(tcp_input_type());
  registry.types.push_back({.role = kInput, .name = "router", .fed_by_routers = true});
  registry.types.push_back(config::schedule_input_type());
}

}  // namespace safegate::inputs
