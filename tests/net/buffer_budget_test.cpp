#include "net/buffer_budget.h"

#include <gmock/gmock.h>

#include <list>

#include "net/test_loop.h"

namespace safegate::net {
namespace {

// Stands for a connection that reads a message of a known size.
struct BudgetedReader {
  BudgetedReader(BufferBudget& shared, uint64_t bytes) : budget(shared), size(bytes) { ask(); }

  void ask() { reads = budget.allowance(account, {0, size, true}) > 0; }

  BufferBudget& budget;
  uint64_t size;
  bool reads = false;
  bool dropped = false;
  bool shrunk = false;
  BufferBudget::Account account{[this] {
                                  dropped = true;
                                  budget.release(account);
                                },
                                [this] { ask(); }, [this] { shrunk = true; }};
};

TEST(BufferBudget, LargeMessagesLeaveRoomForSmallerOnes) {
  TestLoop loop;
  BufferBudget budget(loop, {.bytes = 32 * kMiB, .patience = 1h});
  std::list<BudgetedReader> readers;
  for (int i = 0; i < 100; ++i) readers.emplace_back(budget, kMiB);
  const BudgetedReader& smaller = readers.emplace_back(budget, 200 * kKiB);
  loop.run_until([&] { return smaller.reads; });
  EXPECT_LE(budget.total(), 32 * kMiB);
  EXPECT_TRUE(BudgetedReader(budget, kKiB).reads);
}

TEST(BufferBudget, ShrinksTheHolderWithTheOldestProgressAndADripIsNone) {
  TestLoop loop;
  BufferBudget budget(loop, {.bytes = 5 * kMiB, .patience = 1h});
  BudgetedReader moving(budget, kMiB), dripping(budget, kMiB), overdrawing(budget, kMiB);
  loop.run_until([&] { return overdrawing.reads; });
  budget.note_traffic(moving.account, 64 * kKiB);
  budget.note_traffic(dripping.account, 1);
  const BudgetedReader newcomer(budget, kMiB);
  EXPECT_FALSE(newcomer.reads);

  budget.configure({.bytes = 5 * kMiB, .patience = 1ms});
  loop.run_until([&] { return newcomer.reads; });
  EXPECT_TRUE(dripping.shrunk);
  EXPECT_FALSE(dripping.dropped || moving.shrunk || overdrawing.shrunk);
}

TEST(BufferBudget, DropsOnlyWhenWhatHasComeFillsTheLimit) {
  for (const uint64_t received : {10 * kKiB, kMiB}) {
    TestLoop loop;
    BufferBudget budget(loop, {.bytes = 8 * kMiB, .patience = 1ms});
    std::list<BudgetedReader> readers;
    for (int i = 0; i < 30; ++i) {
      BudgetedReader& reader = readers.emplace_back(budget, kMiB);
      loop.run_until([&] { return reader.reads; });
      budget.update(reader.account, received);
      EXPECT_LE(budget.total(), 10 * kMiB);
    }
    EXPECT_EQ(readers.front().dropped, received == kMiB);
  }
}

TEST(BufferBudget, EveryMessageGetsItsTurnEvenIfItIsLargerThanTheLimit) {
  TestLoop loop;
  BufferBudget budget(loop, {.bytes = 4 * kMiB, .backlog = 2 * kMiB, .patience = 1h});
  std::list<BudgetedReader> readers;
  for (uint64_t i = 0; i < 30; ++i) readers.emplace_back(budget, 100 * kKiB << i % 8);
  loop.run_until([&] {
    readers.remove_if([&](BudgetedReader& reader) {
      if (reader.reads) budget.release(budget.complete(reader.account, reader.size));
      return reader.reads;
    });
    return readers.empty();
  });
  EXPECT_EQ(budget.total(), 0U);
}

TEST(BufferBudget, AFloodWaitsForItsBacklogAndALighterSenderDoesNot) {
  TestLoop loop;
  BufferBudget budget(loop, {.backlog = 20 * kMiB, .patience = 1h});
  std::list<BudgetedReader> flood;
  for (int i = 0; i < 100; ++i) {
    BudgetedReader& reader = flood.emplace_back(budget, kMiB);
    if (reader.reads) budget.complete(reader.account, kMiB);
  }
  EXPECT_LE(budget.backlog(), 10 * kMiB);
  const BudgetedReader lighter(budget, 200 * kKiB);
  loop.run_until([&] { return lighter.reads; });
  EXPECT_FALSE(flood.back().reads);
}

}  // namespace
}  // namespace safegate::net
