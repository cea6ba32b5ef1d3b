#pragma once

#include <memory>
#include <optional>
#include <string>

#include "app/schedules/position.h"
#include "app/schedules/tick_message.h"
#include "config/schedule.h"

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
  // The position of a schedule that has been removed is kept until it is this old, since another node may still have
  // the schedule.
  static constexpr std::chrono::seconds kRemovedPositionLife = 7 * 24h;

  // The ticks up to `now` are missed.
  ScheduleProgress(std::string name, std::shared_ptr<const config::Schedule> schedule, Time now);

  void reconfigure(std::shared_ptr<const config::Schedule> schedule, Time now);
  // Goes on from the stored position, unless that is the one from the last call. If it is of another expression or
  // zone, the ticks from before this gateway had its own make no message.
  void follow(const std::optional<SchedulePosition>& stored, Time now);
  // The input is stopped, so the ticks up to `now` are missed.
  void note_stopped(Time now) { missed_until_ = now; }
  // Gives up the missed ticks that are not to make messages. Call it after follow() and before due().
  void drop_missed(Time now);
  std::optional<Tick> due(Time now) const;
  SchedulePosition position_after(Tick tick) const;

  const config::Schedule& schedule() const { return *schedule_; }
  const SchedulePosition& position() const { return position_; }

 private:
  void follow_clock(Time now);

  std::string name_;
  std::shared_ptr<const config::Schedule> schedule_;
  uint64_t definition_ = SchedulePosition::kRemoved;
  // When this gateway loaded the definition.
  Time defined_at_;
  bool has_followed_ = false;
  std::optional<SchedulePosition> followed_;
  SchedulePosition position_;
  Time missed_until_;
};

}  // namespace safegate::app
