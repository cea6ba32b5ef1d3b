#include "app/schedules/progress.h"

#include <xxhash.h>

#include <algorithm>

#include "base/log.h"

namespace safegate::app {
namespace {

uint64_t definition_of(const config::Schedule& schedule) {
  const std::string text = to_lower(schedule.cron.text()) + ' ' + schedule.zone.name();
  return XXH3_64bits(text.data(), text.size()) | 1;
}

}  // namespace

ScheduleProgress::ScheduleProgress(std::string name, std::shared_ptr<const config::Schedule> schedule, Time now)
    : name_(std::move(name)), missed_until_(now) {
  reconfigure(std::move(schedule), now);
}

void ScheduleProgress::reconfigure(std::shared_ptr<const config::Schedule> schedule, Time now) {
  schedule_ = std::move(schedule);
  const uint64_t definition = definition_of(*schedule_);
  if (std::exchange(definition_, definition) != definition) defined_at_ = now;
}

void ScheduleProgress::follow(const std::optional<SchedulePosition>& stored, Time now) {
  if (!std::exchange(has_followed_, true) || stored != followed_) {
    followed_ = stored;
    // A position that has been erased had made no message since this time.
    position_ = stored.value_or(SchedulePosition{.done_until = now - kRemovedPositionLife});
  }
  if (std::exchange(position_.definition, definition_) != definition_)
    position_.done_until = std::max(position_.done_until, defined_at_);
}

void ScheduleProgress::follow_clock(Time now) {
  missed_until_ = std::min(missed_until_, now);
  if (position_.done_until > now + kLongestWaitForClock) {
    log::warn("schedule {}: the clock has gone back from {} by more than a day, so the schedule goes on from now",
              name_, schedule_->local_text(position_.done_until));
    position_.given_up = std::max(position_.given_up, position_.done_until);
    position_.done_until = now;
  } else if (position_.given_up <= now) {
    // If it was the earlier time that was wrong, the ticks from before it must not come again.
    position_.done_until = std::max(position_.done_until, position_.given_up);
  }
}

void ScheduleProgress::drop_missed(Time now) {
  follow_clock(now);
  if (schedule_->next_after(std::max(position_.done_until, missed_until_)) < now - kLongestLateness)
    missed_until_ = now;
  const Time first = schedule_->next_after(position_.done_until);
  if (first > missed_until_) return;
  using Missed = config::Schedule::Missed;
  const size_t kept = schedule_->missed == Missed::all ? kMaxMissed : schedule_->missed == Missed::last ? 1 : 0;
  const Time dropped_until =
      schedule_->cron.skip_all_but(kept, std::min(position_.done_until, missed_until_), missed_until_, schedule_->zone);
  if (dropped_until < first) return;
  position_.done_until = dropped_until;
  log::at(schedule_->missed == Missed::all ? log::Level::warn : log::Level::info,
          "schedule {}: the missed ticks from {} to {} make no message", name_, schedule_->local_text(first),
          schedule_->local_text(dropped_until));
}

std::optional<Tick> ScheduleProgress::due(Time now) const {
  const Time time = schedule_->next_after(position_.done_until);
  if (time > now) return std::nullopt;
  return Tick{time, time <= missed_until_};
}

SchedulePosition ScheduleProgress::position_after(Tick tick) const {
  SchedulePosition position = position_;
  position.done_until = tick.time;
  return position;
}

}  // namespace safegate::app
