#include "cli/command_line.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "base/text.h"
#include "base/version.h"
#include "cli/commands.h"

namespace safegate::cli {
namespace {

struct Flag {
  const char* name;
  const char* variable;
  const char* placeholder;
  const char* help;
  std::optional<app::Override> app::Options::*option;
};

constexpr Flag kConfigFlag = {"--config", "SAFEGATE_CONFIG", "FILE", "A TOML file of settings and routes"};
constexpr Flag kSettingFlags[] = {
    {"--listen", "SAFEGATE_LISTEN", "IP:PORT", "Where senders submit; default 127.0.0.1:55672", &app::Options::listen},
    {"--admin-listen", "SAFEGATE_ADMIN_LISTEN", "IP:PORT", "The API and metrics; default 127.0.0.1:9672",
     &app::Options::admin_listen},
    {"--data", "SAFEGATE_DATA", "FOLDER", "Where messages are kept; default ./safegate-data", &app::Options::data},
    {"--shards", "SAFEGATE_SHARDS", "N", "Event loops; default one for each usable core", &app::Options::shards},
    {"--log-level", "SAFEGATE_LOG_LEVEL", "LEVEL", "debug, info (default), warn or error", &app::Options::log_level},
    {"--log-format", "SAFEGATE_LOG_FORMAT", "FORMAT", "text (default) or json", &app::Options::log_format},
};

constexpr const char* kOverview = R"(Examples:
  safegate serve                          Run with the defaults
  safegate serve --config safegate.toml   Run with settings and routes
  safegate check --config safegate.toml   Report every mistake in a file

'safegate COMMAND --help' lists a command's flags.)";

constexpr const char* kServeFooter = R"(A flag beats its variable, which beats the file. Port 0 picks a free port.
SIGHUP reloads the file, and SIGTERM stops the gateway cleanly.

Example:
  safegate serve --data /var/lib/safegate &
  curl -i http://127.0.0.1:55672/http-safe/in -d hello \
    -H 'X-SAFE-Target-URI: http://127.0.0.1:8080/hook' -H 'X-SAFE-Accept-Regex: ^2')";

constexpr const char* kCheckFooter = R"(It takes the flags and variables of serve, and judges them with the file.
The exit code is 2 if there is a mistake, and 0 if there are only warnings.

Example:
  safegate check --config safegate.toml)";

void add_flag(CLI::App& command, const Flag& flag) {
  command.add_option(flag.name)
      ->description(fmt::format("{} [{}]", flag.help, flag.variable))
      ->type_name(flag.placeholder)
      ->take_last();
}

CLI::App& add_command(CLI::App& program, const char* name, const char* help, const char* footer) {
  CLI::App& command = *program.add_subcommand(name, help);
  command.footer(footer);
  add_flag(command, kConfigFlag);
  for (const Flag& flag : kSettingFlags) add_flag(command, flag);
  return command;
}

// The variable is read here and not by the library, so that a mistake can say where its value came from.
std::optional<app::Override> value_of(const CLI::App& command, const Flag& flag) {
  const CLI::Option& option = *command.get_option(flag.name);
  if (option.count() > 0) return app::Override{flag.name, option.results().back()};
  const char* variable = std::getenv(flag.variable);
  if (!variable || trim(variable).empty()) return std::nullopt;
  return app::Override{flag.variable, std::string(trim(variable))};
}

app::Options options_of(const CLI::App& command) {
  app::Options options;
  if (const auto config = value_of(command, kConfigFlag)) options.config = config->text;
  for (const Flag& flag : kSettingFlags) options.*flag.option = value_of(command, flag);
  return options;
}

std::string describe_stray(const CLI::App& program, std::string_view argument) {
  std::vector<std::string_view> names;
  if (program.get_subcommands().empty()) {
    if (argument.starts_with('-')) return "a command comes before its flags, as in 'safegate serve --shards 2'";
    for (const CLI::App* command : program.get_subcommands({})) names.push_back(command->get_name());
    return fmt::format("unknown command '{}'; the nearest right one is '{}'", argument, nearest_name(argument, names));
  }
  if (!argument.starts_with('-'))
    return fmt::format("unexpected argument '{}'; a file is given as --config FILE", argument);
  argument = argument.substr(0, argument.find('='));
  names.push_back(kConfigFlag.name);
  for (const Flag& flag : kSettingFlags) names.push_back(flag.name);
  return fmt::format("unknown flag '{}'; the nearest right one is '{}'", argument, nearest_name(argument, names));
}

int refuse_arguments(std::string_view why) {
  fmt::print(stderr, "safegate: {}\nSee 'safegate --help'.\n", printable(why));
  return kMistakeExit;
}

}  // namespace

int run(int argc, const char* const* argv) {
  CLI::App program("A store-and-forward HTTP gateway: what it answers with 204 is on disk, and gets delivered.",
                   "safegate");
  program.set_version_flag("--version", fmt::format("safegate {}", version()));
  program.footer(kOverview);
  program.require_subcommand(0, 1);
  program.allow_extras();
  const CLI::App& serve = add_command(program, "serve", "Run the gateway", kServeFooter);
  const CLI::App& check = add_command(program, "check", "Validate a configuration file and exit", kCheckFooter);

  try {
    program.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return program.exit(request);
  } catch (const CLI::ParseError& error) {
    return refuse_arguments(error.what());
  }
  if (const std::vector<std::string> strays = program.remaining(true); !strays.empty()) {
    return refuse_arguments(describe_stray(program, strays.front()));
  }
  if (serve.parsed()) return serve_command(options_of(serve));
  if (check.parsed()) return check_command(options_of(check));
  fmt::print(stderr, "{}", program.help());
  return kMistakeExit;
}

}  // namespace safegate::cli
