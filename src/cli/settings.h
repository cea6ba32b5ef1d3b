#pragma once

#include "app/configuration.h"
#include "cli/command.h"

// The flags of `serve`, which the other commands take too, to find the gateway by.
namespace safegate::cli {

inline constexpr const char* kFindingGroup = "Finding the gateway";

Flags setting_flags();

// The same, showing only those that matter to a command that works on the data folder; and --json.
Flags folder_flags();
// For a command that calls the gateway.
Flags client_flags();

app::Options options_of(const Arguments& arguments);

}  // namespace safegate::cli
