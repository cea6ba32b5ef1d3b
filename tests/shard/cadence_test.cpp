#include "shard/cadence.h"

#include <gtest/gtest.h>

namespace safegate::shard {
namespace {

TEST(Cadence, GathersOnlyWhileEachTurnBringsSenders) {
  Cadence cadence;
  EXPECT_FALSE(cadence.gathers(false, 0));
  cadence.on_committed(3);
  EXPECT_TRUE(cadence.gathers(false, 0));
  cadence.on_accepted();
  EXPECT_TRUE(cadence.gathers(false, 1));
  EXPECT_FALSE(cadence.gathers(false, 1));
  cadence.on_committed(0);
  EXPECT_FALSE(cadence.gathers(false, 1));
}

TEST(Cadence, SendersThatNeverPauseHoldUpNeitherTheCommitNorDelivery) {
  Cadence cadence;
  cadence.on_accepted();
  EXPECT_FALSE(cadence.gathers(false, Cadence::kMostGathered));
  cadence.on_accepted();
  EXPECT_FALSE(cadence.gathers(true, 1));
}

TEST(Cadence, ABacklogPutsOffTheStoreForNoLongerThanTheLastBatchTakes) {
  Cadence cadence;
  cadence.on_committed(3 * Cadence::kBurst);
  EXPECT_FALSE(cadence.puts_off_the_store());
  int turns_put_off = 0;
  for (int turn = 0; turn < 10; ++turn) {
    cadence.on_burst();
    turns_put_off += cadence.puts_off_the_store() ? 1 : 0;
  }
  EXPECT_EQ(turns_put_off, 3);
}

TEST(Cadence, HoldsIntakeBackOnlyWhileALaneCatchesUpAndNotForLong) {
  Cadence cadence;
  const Instant start{1h};
  EXPECT_FALSE(cadence.holds_intake_back(100, start));
  cadence.on_caught_up();
  EXPECT_TRUE(cadence.holds_intake_back(100, start));
  EXPECT_FALSE(cadence.holds_intake_back(1, start));
  EXPECT_FALSE(cadence.holds_intake_back(100, start + Cadence::kLongestIntakeHold));

  cadence.on_commit_started();
  cadence.on_caught_up();
  EXPECT_TRUE(cadence.holds_intake_back(100, start + 1s));
  cadence.end_turn();
  EXPECT_FALSE(cadence.holds_intake_back(100, start + 1s));
}

}  // namespace
}  // namespace safegate::shard
