#include "base/time.h"

#include <fmt/chrono.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "base/units.h"

namespace safegate {
namespace {

Duration monotonic() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

Duration& timeline_lead() {
  static Duration lead = wall_now().time_since_epoch() - monotonic();
  return lead;
}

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

Instant now() { return Instant(monotonic() + timeline_lead()); }

WallTime wall_now() { return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now()); }

void resume_timeline(Instant start) { timeline_lead() = start.time_since_epoch() - monotonic(); }

std::string format_rfc3339(WallTime time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(seconds.time_since_epoch().count()),
                     (time - seconds) / 1ms);
}

std::optional<WallTime> parse_time(std::string_view text) {
  text = trim(text);
  return text.find('-') == text.npos ? parse_unix_time(text) : parse_rfc3339(text);
}

}  // namespace safegate
