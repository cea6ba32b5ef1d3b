#pragma once

#include "config/graph.h"
#include "engine/alert.h"
#include "engine/store.h"

namespace safegate::app {

// The step that stores the news as a message, and routes it. The graph must have the input config::kAlertInput.
engine::Step alert_message(const config::Graph& graph, const engine::Alert& news, Moment now);

}  // namespace safegate::app
