#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>

#include "config/component_type.h"
#include "config/cron.h"
#include "config/template.h"

namespace safegate::config {

// The settings of a `schedule` input. The graph owns them, and they never change, so any thread may read them.
struct Schedule final : ComponentSettings {
  // Which of the ticks that fell into a stop make messages afterwards.
  enum class Missed : uint8_t { last, all, skip };
  static constexpr std::array<std::string_view, 3> kMissedNames = {"last", "all", "skip"};

  // The properties of a tick's message.
  static constexpr std::string_view kTime = "schedule:time", kLocalTime = "schedule:local_time",
                                    kWasMissed = "schedule:missed";

  // Returns null unless the component is a schedule.
  static std::shared_ptr<const Schedule> of(const Component& component);

  Cron::Time next_after(Cron::Time time) const { return cron.next_after(time, zone); }
  // Formats a time as in 2026-01-31T09:30:00+01:00.
  std::string local_text(Cron::Time time) const;

  Cron cron;
  cctz::time_zone zone;
  Missed missed = Missed::last;
  // The body holds no values but the three properties.
  Template body;
  // Empty if the message has no Content-Type.
  std::string content_type;
};

ComponentType schedule_input_type();

}  // namespace safegate::config
