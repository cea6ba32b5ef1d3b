#pragma once

#include <cctz/civil_time.h>
#include <cctz/time_zone.h>

#include <bitset>
#include <chrono>
#include <string>
#include <string_view>

#include "base/result.h"

namespace safegate::config {

// A cron expression, and the ticks that it has in a time zone. It reads no clock. It is a plain value that any thread
// may use.
class Cron {
 public:
  using Time = std::chrono::sys_seconds;

  // Reads five fields, six with the seconds first, or a name such as @daily. An expression without a tick is an error.
  static Result<Cron> parse(std::string_view text);

  // Returns the expression with one space between its fields.
  const std::string& text() const { return text_; }

  // Returns the first tick after the time. An expression that takes every hour follows the zone's clocks as they are.
  // For any other, the times that the clocks skip make one tick at the end of the gap, and a time that they repeat
  // makes a tick only the first time.
  Time next_after(Time after, const cctz::time_zone& zone) const;

  // Returns the earliest time from `after` on that leaves at most `count` ticks after it, up to and including `until`.
  Time skip_all_but(size_t count, Time after, Time until, const cctz::time_zone& zone) const;

 private:
  using Values = std::bitset<60>;

  bool takes_day(cctz::civil_day day) const;
  bool has_a_day() const;
  cctz::civil_second first_match_from(cctz::civil_second time) const;
  Time next_of_every_hour(Time after, const cctz::time_zone& zone) const;

  std::string text_;
  // Sunday is weekday 0.
  Values seconds_, minutes_, hours_, days_, months_, weekdays_;
  // Neither of the two fields for days starts with *, so a day need match only one of them.
  bool takes_either_day_ = false;
};

}  // namespace safegate::config
