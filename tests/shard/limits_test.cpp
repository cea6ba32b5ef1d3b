#include <gtest/gtest.h>

#include <deque>
#include <thread>
#include <vector>

#include "shard/budget.h"
#include "shard/gate.h"
#include "shard/turnstile.h"

namespace safegate::shard {
namespace {

TEST(Gate, HandsAFreePlaceToTheLaneThatWaitedLongest) {
  Doorbell bell;
  Pager pager(bell);
  Gate gate;
  gate.set_limit(1);
  Gate::Pass busy(gate, pager);
  Gate::Pass other(gate, pager);
  ASSERT_TRUE(busy.obtain());
  busy.use();
  EXPECT_FALSE(other.obtain());
  EXPECT_FALSE(pager.answer());
  gate.leave();
  EXPECT_TRUE(pager.answer());
  EXPECT_FALSE(busy.obtain());
  EXPECT_TRUE(other.obtain());
  other.give_up();
  EXPECT_TRUE(busy.obtain());
}

// A missed page would leave a thread waiting far past the test's time limit.
TEST(Gate, HoldsItsLimitAndMissesNoPageAcrossThreads) {
  constexpr int kThreads = 4;
  Doorbell bells[kThreads];
  std::deque<Pager> pagers(std::begin(bells), std::end(bells));
  Gate gate;
  gate.set_limit(2);
  std::atomic<int> inside = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      Gate::Pass pass(gate, pagers[i]);
      for (int round = 0; round < 5000; ++round) {
        while (!pass.obtain()) bells[i].wait(1h);
        pass.use();
        EXPECT_LE(++inside, 2);
        --inside;
        gate.leave();
      }
    });
  }
}

TEST(Turnstile, LetsTheLowestRankGoAndPagesTheNext) {
  Doorbell bell;
  Pager pager(bell);
  Turnstile turnstile;
  Turnstile::Seat first(turnstile, pager);
  Turnstile::Seat second(turnstile, pager);
  const Instant earlier = first.draw_rank(Instant(5s));
  const Instant later = second.draw_rank(Instant(4s));
  EXPECT_TRUE(first.is_first(earlier));
  EXPECT_FALSE(second.is_first(later));
  first.show(kNever);
  EXPECT_TRUE(pager.answer());
  EXPECT_TRUE(second.is_first(later));
}

TEST(Budget, LanesThatHangLeaveRoomForAHealthyOne) {
  for (const uint64_t size : {kKiB, kMiB}) {
    Budget budget{.sockets = 1000};
    for (const Standing standing : {Standing::failing, Standing::unproven}) {
      ASSERT_TRUE(budget.allows_attempt({}, standing));
      while (budget.allows_attempt({}, standing)) {
        budget.flying.add(size);
        budget.doubtful.add(size);
      }
    }
    EXPECT_TRUE(budget.allows_attempt({100, 100 * kKiB}, Standing::healthy));
  }
}

}  // namespace
}  // namespace safegate::shard
