#pragma once

#include <iosfwd>

namespace safegate::bench {

// Reads the arguments, runs the subcommand, prints its report and returns the exit code.
int run_command_line(int argc, const char* const* argv, std::ostream& out, std::ostream& err);

}  // namespace safegate::bench
