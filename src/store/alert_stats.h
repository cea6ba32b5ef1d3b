#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "base/time.h"
#include "message/cause.h"
#include "store/data_folder.h"

// Reads the statistics from which alerts are decided. The messages that carry alerts are left out, so that no alert
// leads to another. Any thread but a shard's may call.
namespace safegate::store {

struct ComponentAlertStats {
  // When the oldest message in the component's Failed Queue failed.
  std::optional<WallTime> oldest_failed;
  // Since when a copy has been trying to get through, or waiting to try. A delay that was asked for does not count.
  std::optional<WallTime> waiting_since;
  bool alert_waits = false;

  // The copies that the component has put in the Error Queue within its window, and that are still there.
  uint64_t new_errors = 0;
  WallTime first_new_error = WallTime::max();
  WallTime last_new_error;
  Cause last_cause = Cause::none;
};

// Whose messages a set of statistics is about. A chooser's count as its owner's. Only the components of http-safe have
// statistics for each named sender, since there each sender's messages are in its own locker.
struct AlertSubject {
  bool operator<(const AlertSubject& other) const {
    return std::tie(component, sender) < std::tie(other.component, other.sender);
  }

  std::string component;
  std::string sender;
};

using AlertStats = std::map<AlertSubject, ComponentAlertStats>;

// How far back a component's errors count as new, and at how many the counting may stop.
struct ErrorWindow {
  Duration length{};
  uint64_t maximum = 0;
};

// This reads the slot of each pending copy, and few records.
AlertStats read_alert_stats(const DataFolder& folder, ClockReading now,
                            const std::function<ErrorWindow(std::string_view)>& window_of);

}  // namespace safegate::store
