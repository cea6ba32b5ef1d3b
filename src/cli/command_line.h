#pragma once

namespace safegate::cli {

// Runs the command that the arguments name, and returns the process's exit code.
int run(int argc, const char* const* argv);

}  // namespace safegate::cli
