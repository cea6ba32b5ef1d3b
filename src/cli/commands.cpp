#include "cli/commands.h"

#include <fmt/core.h>

#include "app/serve.h"
#include "base/log.h"
#include "base/rough.h"
#include "base/text.h"

namespace safegate::cli {
namespace {

int report_mistakes(const std::vector<std::string>& mistakes) {
  for (const std::string& mistake : mistakes) fmt::print(stderr, "{}\n", mistake);
  fmt::print(stderr, "safegate: the configuration has {}\n", counted(mistakes.size(), "mistake"));
  return kMistakeExit;
}

}  // namespace

int serve_command(const app::Options& options) {
  const auto loaded = app::load_configuration(options);
  if (!loaded) return report_mistakes(loaded.error());
  log::configure(loaded->configuration->log_level, loaded->configuration->log_format);
  for (const std::string& warning : loaded->warnings) log::warn("{}", warning);
  return app::serve(options, loaded->configuration);
}

int check_command(const app::Options& options) {
  if (!options.config) {
    fmt::print(stderr, "safegate: there is no file to check; give --config FILE, or set SAFEGATE_CONFIG\n");
    return kMistakeExit;
  }
  const auto loaded = app::load_configuration(options);
  if (!loaded) return report_mistakes(loaded.error());
  for (const std::string& warning : loaded->warnings) fmt::print(stderr, "warning: {}\n", warning);
  fmt::print("{}: ok{}\n", printable(*options.config),
             loaded->warnings.empty() ? "" : ", with " + counted(loaded->warnings.size(), "warning"));
  return 0;
}

}  // namespace safegate::cli
