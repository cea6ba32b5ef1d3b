#pragma once

#include "config/component_type.h"
#include "config/graph.h"

// What a graph needs for its scripts, once all its connectors are read.
namespace safegate::config {

// Gives each connector that has a script rule its chooser.
void add_choosers(Graph& graph, const Registry& registry);

// Scripts run side by side and end in any order. This makes those that stand before an ordered output ordered too.
void order_scripts(Graph& graph);

}  // namespace safegate::config
