#pragma once

#include <optional>
#include <string>

#include "admin/settings.h"
#include "config/graph.h"
#include "config/table.h"
#include "state/store.h"

// The parts of the file about what is shared, and with whom. They record their mistakes in its document.
namespace safegate::app {

std::optional<std::string> read_token(const config::Value& value);

// [TransientStateService]
state::Limits read_state_limits(const config::Table& table);

// [user.*], once the superuser's token is in the settings.
void read_users(const config::Table& section, const config::Graph& graph, admin::Settings& settings);

}  // namespace safegate::app
