#include "cli/command_line.h"

int main(int argc, char** argv) { return safegate::cli::run(argc, argv); }
