#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace safegate::app {

// How far a schedule has come, which is the value of its document. It is a plain value that any thread may use.
struct SchedulePosition {
  static constexpr uint64_t kRemoved = 0;

  static std::optional<SchedulePosition> decode(const std::string& text);
  std::string encode() const;
  bool operator==(const SchedulePosition&) const = default;

  // A digest of the cron expression and the time zone, or kRemoved.
  uint64_t definition = kRemoved;
  // Each tick up to this time has made its message, or never will.
  std::chrono::sys_seconds done_until;
  // The highest `done_until` that was given up because the wall clock was far behind it.
  std::chrono::sys_seconds given_up;
};

}  // namespace safegate::app
