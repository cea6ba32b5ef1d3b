#pragma once

#include <memory>
#include <optional>
#include <string>

#include "app/schedules/tick_message.h"
#include "config/schedule.h"
#include "store/schedule_positions.h"

namespace safegate::app {

// Decides which of one schedule's ticks are to make messages. It reads no clock or disk. The ScheduleRunner owns it,
// and calls it under its lock.
class ScheduleProgress {
 public:
  using Time = config::Cron::Time;

  // With `missed = "all"`, at most this many of the latest missed ticks make messages.
  static constexpr size_t kMaxMissed = 1000;
  // A tick that has not made its message for this long is missed.
  static constexpr std::chrono::seconds kLongestLateness = 1min;
  // A schedule waits for a wall clock that has gone back by up to this much. Beyond that, the clock is taken to have
  // been wrong, since one wrong reading could otherwise silence the schedule for years.
  static constexpr std::chrono::seconds kLongestWaitForClock = 24h;

  // Goes on from the stored position if that is of the same expression and zone, and otherwise from `now`. The ticks up
  // to `now` are missed. If `horizon` is set, a missed tick that is older than that makes no message.
  ScheduleProgress(std::string name, std::shared_ptr<const config::Schedule> schedule,
                   std::optional<store::SchedulePosition> stored, Time now,
                   std::optional<std::chrono::seconds> horizon = {});

  void reconfigure(std::shared_ptr<const config::Schedule> schedule, Time now);
  // The input is stopped, so the ticks up to `now` are missed.
  void note_stopped(Time now) { missed_until_ = now; }
  // Gives up the missed ticks that are not to make messages. Call it before due().
  void drop_missed(Time now);
  std::optional<Tick> due(Time now) const;
  store::SchedulePosition position_after(Tick tick) const;
  void note_made(Tick tick) { position_ = position_after(tick); }

  const config::Schedule& schedule() const { return *schedule_; }
  const store::SchedulePosition& position() const { return position_; }

 private:
  void follow_clock(Time now);

  std::string name_;
  std::shared_ptr<const config::Schedule> schedule_;
  std::optional<std::chrono::seconds> horizon_;
  store::SchedulePosition position_;
  Time missed_until_;
};

}  // namespace safegate::app
