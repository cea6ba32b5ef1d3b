#pragma once

#include "cli/command.h"

namespace safegate::cli {

// The subcommands of `messages` that change something. Each takes ids, or a search.
std::vector<Command> message_actions();

}  // namespace safegate::cli
