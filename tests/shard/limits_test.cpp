#include <gtest/gtest.h>

#include <deque>
#include <thread>
#include <vector>

#include "shard/fair_queue.h"
#include "shard/order_merger.h"
#include "shard/semaphore.h"
#include "shard/send_budget.h"
#include "shard/shared_records.h"

namespace safegate::shard {
namespace {

using Claim = Semaphore::Claim;

std::vector<uint32_t> woken_by(Waker& waker) {
  std::vector<uint32_t> lanes;
  waker.take(lanes);
  return lanes;
}

TEST(FairQueue, GoesRoundSendersThenFlowsThenItems) {
  FairQueue<std::string> queue;
  std::deque<std::string> items;
  std::deque<FairQueue<std::string>::Link> links;
  for (const std::string item : {"ax1", "ax2", "ay1", "az1", "bx1", "bx2", "bx3", "cx1"}) {
    queue.push(links.emplace_back(items.emplace_back(item), Share::of({item.substr(0, 1), item.substr(1, 1)})));
  }
  queue.push(links.front());
  links.back().leave();
  EXPECT_EQ(queue.pop_if([](const std::string& item) { return item == "ax2"; }), nullptr);

  std::string order;
  while (!queue.empty()) order += queue.pop() + " ";
  EXPECT_EQ(order, "ax1 bx1 ay1 bx2 az1 bx3 ax2 ");
}

TEST(Semaphore, KeepsItsLastEighthFromALaneThatHangs) {
  EventNotifier notifier;
  Waker waker(notifier);
  Semaphore semaphore(16);
  Semaphore::Permit hanging(semaphore, {1, 1}, {&waker, 1});
  int taken = 0;
  for (; hanging.try_acquire(Claim::none); ++taken) hanging.use();
  EXPECT_EQ(taken, 14);

  Semaphore::Permit newcomer(semaphore, {1, 2}, {&waker, 2});
  ASSERT_TRUE(newcomer.try_acquire(Claim::whole));
  newcomer.use();
  semaphore.release();
  EXPECT_FALSE(hanging.try_acquire(Claim::none));
  semaphore.release();
  EXPECT_EQ(woken_by(waker), std::vector{1U});
}

TEST(Semaphore, HandsAFreePlaceToTheLaneThatWaitedLongest) {
  EventNotifier notifier;
  Waker waker(notifier);
  Semaphore semaphore;
  semaphore.set_limit(1);
  Semaphore::Permit busy(semaphore, {}, {&waker, 1});
  Semaphore::Permit other(semaphore, {}, {&waker, 2});
  ASSERT_TRUE(busy.try_acquire());
  busy.use();
  EXPECT_FALSE(other.try_acquire());
  EXPECT_TRUE(woken_by(waker).empty());
  semaphore.release();
  EXPECT_EQ(woken_by(waker), std::vector{2U});
  EXPECT_FALSE(busy.try_acquire());
  EXPECT_TRUE(other.try_acquire());
  other.give_up();
  EXPECT_TRUE(busy.try_acquire());
}

// A missed page would leave a thread waiting far past the test's time limit.
TEST(Semaphore, HoldsItsLimitAndMissesNoPageAcrossThreads) {
  constexpr int kThreads = 4;
  EventNotifier notifiers[kThreads];
  std::deque<Waker> wakers(std::begin(notifiers), std::end(notifiers));
  Semaphore semaphore;
  semaphore.set_limit(2);
  std::atomic<int> inside = 0;
  std::vector<std::jthread> threads;
  for (int i = 0; i < kThreads; ++i) {
    threads.emplace_back([&, i] {
      Semaphore::Permit permit(semaphore, {}, {&wakers[i], 0});
      for (int round = 0; round < 5000; ++round) {
        while (!permit.try_acquire()) notifiers[i].wait(1h);
        permit.use();
        EXPECT_LE(++inside, 2);
        --inside;
        semaphore.release();
      }
    });
  }
}

TEST(OrderMerger, LetsTheLowestRankGoAndPagesTheNext) {
  EventNotifier notifier;
  Waker waker(notifier);
  OrderMerger merger;
  OrderMerger::Participant first(merger, {&waker, 1});
  OrderMerger::Participant second(merger, {&waker, 2});
  const Instant earlier = first.draw_rank(Instant(5s));
  const Instant later = second.draw_rank(Instant(4s));
  EXPECT_TRUE(first.is_first(earlier));
  EXPECT_FALSE(second.is_first(later));
  first.show(kNever);
  EXPECT_EQ(woken_by(waker), std::vector{2U});
  EXPECT_TRUE(second.is_first(later));
}

TEST(OrderMerger, APausedRankHoldsUpOnlyItsOwnFlow) {
  EventNotifier notifier;
  Waker waker(notifier);
  OrderMerger merger;
  const SharedFlow flow;
  OrderMerger::Participant paused(merger, {&waker, 1}, &flow), resumed(merger, {&waker, 2}, &flow);
  OrderMerger::Participant other(merger, {&waker, 3});
  paused.show(kNever, Instant(1s));
  EXPECT_TRUE(other.is_first(Instant(3s)));
  resumed.show(Instant(2s));
  EXPECT_FALSE(resumed.is_first(Instant(2s)));
  paused.show(kNever);
  EXPECT_EQ(woken_by(waker), std::vector{2U});
  EXPECT_TRUE(resumed.is_first(Instant(2s)));
}

TEST(SendBudget, NoLaneOrSenderThatHangsFillsIt) {
  for (const uint64_t size : {kKiB, 64 * kKiB, kMiB}) {
    for (const Standing standing : {Standing::failing, Standing::unproven}) {
      SendBudget budget(1000);
      const SendBudget::Charge hanging{1, standing, size};
      InFlightLoad lane;
      while (budget.allows(lane, hanging)) budget.count(lane, hanging, 1);
      EXPECT_GT(lane.count, 32U);
      EXPECT_TRUE(budget.allows({}, hanging));

      for (InFlightLoad next; budget.allows({}, hanging); next = {}) budget.count(next, hanging, 1);
      EXPECT_TRUE(budget.allows({}, {2, standing, kMiB}));
      EXPECT_TRUE(budget.allows({}, {1, Standing::healthy, kMiB}));
      EXPECT_TRUE(budget.allows({100, 100 * kKiB}, {1, Standing::healthy, kKiB}));
    }
  }
}

}  // namespace
}  // namespace safegate::shard
