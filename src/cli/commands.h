#pragma once

#include "app/configuration.h"

// Each command returns the process's exit code.
namespace safegate::cli {

// For a mistake in the arguments, the environment or the configuration file.
inline constexpr int kMistakeExit = 2;

int serve_command(const app::Options& options);
int check_command(const app::Options& options);

}  // namespace safegate::cli
