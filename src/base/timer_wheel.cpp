#include "base/timer_wheel.h"

#include <algorithm>
#include <bit>

namespace safegate {
namespace {

// An Instant has 63 bits of microseconds, which is under 54 bits of ticks.
constexpr unsigned kTickBits = 54;

uint64_t tick_at_or_before(Instant time) { return std::max<int64_t>(time.time_since_epoch() / 1ms, 0); }

uint64_t tick_at_or_after(Instant time) {
  return tick_at_or_before(time) + (time.time_since_epoch() % 1ms > 0ms ? 1 : 0);
}

Instant start_of(uint64_t tick) {
  return tick > tick_at_or_before(kNever) ? kNever : Instant(std::chrono::milliseconds(tick));
}

}  // namespace

TimerWheel::TimerWheel(Instant start, unsigned level_bits)
    : level_bits_(level_bits),
      tick_(tick_at_or_before(start)),
      occupied_((kTickBits + level_bits - 1) / level_bits),
      lists_(occupied_.size() << level_bits) {}

void TimerWheel::set(Timer& timer, Instant deadline) {
  timer.unlink();
  timer.tick_ = tick_at_or_after(deadline);
  place(timer);
}

// A timer sits at the highest digit in which its tick differs from the present one, so every timer of a level is due
// before any timer of the next.
void TimerWheel::place(Timer& timer) {
  if (timer.tick_ <= tick_) return overdue_.append(timer);
  const auto level = static_cast<unsigned>(std::bit_width(timer.tick_ ^ tick_) - 1) / level_bits_;
  const auto index = static_cast<unsigned>(timer.tick_ >> (level * level_bits_)) & ((1U << level_bits_) - 1);
  occupied_[level] |= uint64_t{1} << index;
  list(level, index).append(timer);
}

bool TimerWheel::find_earliest(Bucket& bucket) {
  for (unsigned level = 0; level < occupied_.size(); ++level) {
    for (uint64_t& bits = occupied_[level]; bits != 0; bits &= bits - 1) {
      const auto index = static_cast<unsigned>(std::countr_zero(bits));
      if (!list(level, index).linked()) continue;
      const unsigned shift = level * level_bits_;
      bucket = {level, index, ((tick_ >> shift >> level_bits_ << level_bits_) | index) << shift};
      return true;
    }
  }
  return false;
}

void TimerWheel::move_all(TimerLink& from, TimerLink& to) {
  from.append(to);
  from.unlink();
}

void TimerWheel::advance(Instant time) {
  const uint64_t target = tick_at_or_before(time);
  for (Bucket bucket{}; find_earliest(bucket) && bucket.first_tick <= target;) {
    tick_ = bucket.first_tick;
    for (TimerLink& timers = list(bucket.level, bucket.index); timers.linked();) {
      auto& timer = static_cast<Timer&>(*timers.next);
      timer.unlink();
      place(timer);
    }
  }
  tick_ = std::max(tick_, target);

  // Timers that an action sets in the past wait for the next call, so that one cannot starve the loop.
  TimerLink firing;
  move_all(overdue_, firing);
  while (firing.linked()) {
    auto& timer = static_cast<Timer&>(*firing.next);
    timer.unlink();
    const std::function<void()> action = timer.action_;
    action();
  }
}

Instant TimerWheel::next_wake() {
  if (overdue_.linked()) return start_of(tick_);
  Bucket bucket{};
  return find_earliest(bucket) ? start_of(bucket.first_tick) : kNever;
}

}  // namespace safegate
