#include "admin/parameters.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "admin/masking.h"
#include "base/text.h"
#include "base/units.h"

namespace safegate::admin {
namespace {

constexpr size_t kLongestQuote = 80, kMostNamesListed = 30;
constexpr std::string_view kDigits = "0123456789";
// The end of the year 9999. A larger number is most likely milliseconds.
constexpr uint64_t kLastUnixSecond = 253'402'300'799;

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

Duration take_fraction(std::string_view& text) {
  if (text.size() < 2 || text[0] != '.' || kDigits.find(text[1]) == text.npos) return {};
  text.remove_prefix(1);
  std::string micros(take_digits(text));
  micros.resize(6, '0');
  return Duration(*parse_unsigned(micros));
}

std::optional<WallTime> parse_unix_time(std::string_view text) {
  const std::optional<uint64_t> seconds = parse_unsigned(take_digits(text));
  const Duration fraction = take_fraction(text);
  if (!seconds || *seconds > kLastUnixSecond || !text.empty()) return std::nullopt;
  return WallTime(std::chrono::seconds(*seconds) + fraction);
}

std::optional<WallTime> parse_rfc3339(std::string_view written) {
  constexpr size_t kDateSize = 10;
  std::string text = to_lower(written);
  if (text.size() <= kDateSize || text.find('\0') != text.npos) return std::nullopt;
  if (text[kDateSize] == ' ') text[kDateSize] = 't';
  // The plus sign of an offset arrives as a space unless the query escapes it.
  std::ranges::replace(text, ' ', '+');

  std::tm fields{};
  const char* end = ::strptime(text.c_str(), "%Y-%m-%dt%H:%M:%S", &fields);
  if (end == nullptr) return std::nullopt;
  std::string_view zone(end);
  const Duration fraction = take_fraction(zone);
  if (zone != "z") {
    end = ::strptime(zone.data(), "%z", &fields);
    if (end == nullptr || *end != '\0') return std::nullopt;
  }
  using namespace std::chrono;
  const year_month_day date = year(fields.tm_year + 1900) / (fields.tm_mon + 1) / fields.tm_mday;
  if (!date.ok()) return std::nullopt;
  return sys_days(date) + hours(fields.tm_hour) + minutes(fields.tm_min) + seconds(fields.tm_sec - fields.tm_gmtoff) +
         fraction;
}

}  // namespace

Result<Parameters> check_parameters(Parameters parameters, std::span<const ParameterInfo> known) {
  std::vector<std::string_view> names;
  for (const ParameterInfo& info : known) names.push_back(info.name);
  std::vector<bool> seen(known.size());
  for (auto& parameter : parameters) {
    const Result<size_t> index = read_choice("parameter", parameter.first, names);
    if (!index) return unknown_name("parameter", parameter.first, names);
    if (seen[*index] && !known[*index].repeats) return Error{fmt::format("{} may be given only once", names[*index])};
    seen[*index] = true;
    parameter.first = names[*index];
  }
  return parameters;
}

Result<size_t> read_choice(std::string_view name, std::string_view value, std::span<const std::string_view> choices) {
  for (size_t index = 0; index < choices.size(); ++index) {
    if (equal_ignoring_case(trim(value), choices[index])) return index;
  }
  return Error{fmt::format("{} must be one of {}; not {}", name, fmt::join(choices, ", "), in_quotes(value))};
}

std::optional<WallTime> parse_time(std::string_view text) {
  text = trim(text);
  return text.find('-') == text.npos ? parse_unix_time(text) : parse_rfc3339(text);
}

std::string in_quotes(std::string_view text) {
  const std::string shown = mask_userinfo(text);
  return fmt::format("'{}{}'", printable(shown.substr(0, kLongestQuote)), shown.size() > kLongestQuote ? "..." : "");
}

Error unknown_name(std::string_view kind, std::string_view name, std::span<const std::string_view> known) {
  std::string message = fmt::format("unknown {} {}", kind, in_quotes(name));
  if (known.empty()) return {message + ": this call takes none"};
  message += fmt::format(": did you mean '{}'?", nearest_name(name.substr(0, kLongestQuote), known));
  if (known.size() <= kMostNamesListed) message += fmt::format(" The choices are {}", fmt::join(known, ", "));
  return {message};
}

}  // namespace safegate::admin
