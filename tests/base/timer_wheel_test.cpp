#include "base/timer_wheel.h"

#include <gtest/gtest.h>

#include <memory>

namespace safegate {
namespace {

Instant at_ms(int ms) { return Instant(std::chrono::milliseconds(ms)); }

TEST(TimerWheel, FiresAtTheFirstAdvancePastItsDeadlineForEveryStartDeadlineAndStride) {
  for (int start = 0; start < 20; ++start) {
    for (int deadline = 0; deadline < 80; ++deadline) {
      for (int stride = 1; stride < 20; ++stride) {
        TimerWheel wheel(at_ms(start), 2);
        int fired = 0;
        Timer timer([&] { ++fired; });
        wheel.set(timer, at_ms(deadline));
        for (int time = start; time < 100; time += stride) {
          if (fired == 0) {
            ASSERT_LE(wheel.next_wake(), at_ms(std::max(start, deadline)));
          }
          wheel.advance(at_ms(time));
          ASSERT_EQ(fired, time >= deadline ? 1 : 0) << start << " " << deadline << " " << stride;
        }
        ASSERT_EQ(wheel.next_wake(), kNever);
      }
    }
  }
}

TEST(TimerWheel, RoundsADeadlineUp) {
  TimerWheel wheel(at_ms(0));
  Timer timer([] {});
  wheel.set(timer, at_ms(5) + 1us);
  wheel.advance(at_ms(5));
  EXPECT_TRUE(timer.armed());
  wheel.advance(at_ms(6));
  EXPECT_FALSE(timer.armed());
}

TEST(TimerWheel, AnActionMayDestroyItsOwnAndOtherDueTimers) {
  TimerWheel wheel(at_ms(0));
  int fired = 0;
  std::unique_ptr<Timer> timers[2];
  for (auto& timer : timers) {
    timer = std::make_unique<Timer>([&] {
      for (auto& each : timers) each.reset();
      ++fired;
    });
    wheel.set(*timer, at_ms(3));
  }
  wheel.advance(at_ms(10));
  EXPECT_EQ(fired, 1);
}

TEST(TimerWheel, ATimerSetInThePastByAnActionWaitsForTheNextAdvance) {
  TimerWheel wheel(at_ms(0));
  int fired = 0;
  Timer timer([&] {
    ++fired;
    wheel.set(timer, at_ms(0));
  });
  wheel.set(timer, at_ms(1));
  wheel.advance(at_ms(10));
  EXPECT_EQ(fired, 1);
  wheel.advance(at_ms(10));
  EXPECT_EQ(fired, 2);
}

TEST(TimerWheel, HoldsADeadlineThatNeverComes) {
  TimerWheel wheel(now());
  Timer timer([] {});
  wheel.set(timer, kNever);
  wheel.advance(now() + 24h * 365 * 100);
  EXPECT_TRUE(timer.armed());
}

}  // namespace
}  // namespace safegate
