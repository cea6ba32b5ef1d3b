#include "base/rate.h"

#include <charconv>

#include "base/text.h"
#include "base/time.h"

namespace safegate {

Result<std::chrono::nanoseconds> parse_spacing(std::string_view rate) {
  using std::chrono::nanoseconds;
  if (equal_ignoring_case(trim(rate), "off")) return nanoseconds::zero();
  const Error wrong{R"(expected a rate such as "100/s", "30/m" or "500/h", from 1/h to 1000000/s, or "off")"};
  const size_t slash = rate.find('/');
  if (slash == rate.npos) return wrong;
  const std::string_view digits = trim(rate.substr(0, slash));
  const std::string unit = to_lower(trim(rate.substr(slash + 1)));
  double count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count, std::chars_format::fixed);
  if (error != std::errc() || end != digits.end() || !(count > 0)) return wrong;
  const auto spacing = (unit == "s" ? 1e9ns : unit == "m" ? 60e9ns : unit == "h" ? 3600e9ns : 0.0ns) / count;
  if (spacing < 1us || spacing > 1h) return wrong;
  return std::chrono::ceil<nanoseconds>(spacing);
}

}  // namespace safegate
