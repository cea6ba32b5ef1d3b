#include "app/registry.h"

#include "inputs/types.h"
#include "outputs/types.h"
#include "webhooks/settings.h"

namespace safegate::app {

const config::Registry& component_registry() {
  static const config::Registry registry = [] {
    config::Registry all;
    inputs::register_types(all);
    outputs::register_types(all);
    all.types.push_back(webhooks::input_type());
    return all;
  }();
  return registry;
}

}  // namespace safegate::app
