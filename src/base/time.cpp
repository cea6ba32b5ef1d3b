#include "base/time.h"

#include <fmt/chrono.h>

namespace safegate {
namespace {

Duration monotonic() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

Duration& timeline_lead() {
  static Duration lead = wall_now().time_since_epoch() - monotonic();
  return lead;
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

}  // namespace safegate
