#include "config/time_zone.h"

#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/text.h"

namespace safegate::config {
namespace {

// Returns the names of the files in the folder that cctz reads zones from.
std::vector<std::string> zone_file_names() {
  const char* const chosen = ::secure_getenv("TZDIR");
  const std::filesystem::path folder = chosen != nullptr && *chosen != '\0' ? chosen : "/usr/share/zoneinfo";
  std::vector<std::string> names;
  std::error_code error, ignored;
  for (std::filesystem::recursive_directory_iterator each(folder, error), end; each != end; each.increment(error)) {
    if (each->is_regular_file(ignored)) names.push_back(each->path().lexically_relative(folder));
  }
  return names;
}

}  // namespace

Result<cctz::time_zone> find_time_zone(std::string_view name) {
  name = trim(name);
  if (equal_ignoring_case(name, "UTC")) return cctz::utc_time_zone();
  cctz::time_zone zone;
  // The library would also take a path, or a name of its own with a colon.
  const bool is_name = !name.empty() && !name.starts_with('/') && name.find_first_of(".:") == std::string_view::npos;
  if (is_name && cctz::load_time_zone(std::string(name), &zone)) return zone;

  const std::vector<std::string> names = zone_file_names();
  if (names.empty()) return Error{"this system has no time zones; install the package tzdata"};
  std::string example = "Europe/Berlin";
  const std::string as_city = "/" + to_lower(name);
  for (const std::string& known : names) {
    if (equal_ignoring_case(known, name) && cctz::load_time_zone(known, &zone)) return zone;
    const bool is_variant = known.starts_with("right/") || known.starts_with("posix/");
    if (!is_variant && to_lower(known).ends_with(as_city)) example = known;
  }
  return Error{fmt::format(R"(there is no time zone "{}"; write a name such as "{}")", printable(name), example)};
}

}  // namespace safegate::config
