#include "config/scalars.h"

#include <fmt/format.h>

#include <charconv>

#include "base/text.h"
#include "base/units.h"

namespace safegate::config {

Result<int64_t> parse_integer_within(std::string_view text, int64_t least, int64_t most) {
  text = trim(text);
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= least && number <= most) return number;
  return Error{fmt::format("expected a whole number from {} to {}", least, most)};
}

Result<Duration> parse_duration_within(std::string_view text, Duration least, Duration most) {
  Result<Duration> duration = parse_duration(text);
  if (!duration || (*duration >= least && *duration <= most)) return duration;
  return Error{
      fmt::format("out of range; expected a duration from {} to {}", format_duration(least), format_duration(most))};
}

Result<uint64_t> parse_size_within(std::string_view text, uint64_t least, uint64_t most) {
  Result<uint64_t> size = parse_size(text);
  if (!size || (*size >= least && *size <= most)) return size;
  return Error{fmt::format("out of range; expected a size from {} to {}", format_size(least), format_size(most))};
}

Result<size_t> parse_choice(std::string_view text, std::span<const std::string_view> names) {
  text = trim(text);
  for (size_t index = 0; index < names.size(); ++index) {
    if (equal_ignoring_case(names[index], text)) return index;
  }
  return Error{fmt::format(R"(unknown value; the nearest right one is "{}" (expected one of: {}))",
                           nearest_name(text, names), fmt::join(names, ", "))};
}

}  // namespace safegate::config
