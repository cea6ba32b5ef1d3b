#include "app/schedules/position.h"

#include <fmt/core.h>

#include <sstream>

namespace safegate::app {

std::string SchedulePosition::encode() const {
  return fmt::format("{} {} {}", definition, done_until.time_since_epoch().count(),
                     given_up.time_since_epoch().count());
}

std::optional<SchedulePosition> SchedulePosition::decode(const std::string& text) {
  using std::chrono::seconds, std::chrono::sys_seconds;
  uint64_t digest = 0;
  int64_t done = 0, abandoned = 0;
  std::istringstream stream(text);
  if (!(stream >> digest >> done >> abandoned)) return std::nullopt;
  return SchedulePosition{digest, sys_seconds(seconds(done)), sys_seconds(seconds(abandoned))};
}

}  // namespace safegate::app
