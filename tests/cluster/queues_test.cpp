#include "cluster/broker/queues.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

namespace safegate::cluster {
namespace {

Duration time_to_live(QueueId wait) {
  const QueueArguments arguments = arguments_of(wait, "safegate");
  return std::get<int64_t>(std::ranges::find(arguments, "x-message-ttl", &QueueArguments::value_type::first)->second) *
         1ms;
}

TEST(Queues, AWaitOfAnyLengthEndsInTimeAfterFewOfThem) {
  for (Duration wait = 1ms; wait < 400 * 24h; wait += wait / 7) {
    const Copy copy{.due = Instant(wait)};
    Instant time;
    int64_t hops = 0;
    for (QueueId queue = 0; is_wait(queue = queue_for(copy, time)); ++hops) time += time_to_live(queue);
    // What is left of it passes in the node.
    EXPECT_LE(abs(time - copy.due), kShortestWait) << wait.count();
    EXPECT_LE(hops, wait / time_to_live(kProbe - 1) + kWaits) << wait.count();
  }
}

TEST(Queues, KeysSpreadOverThePartitionsButAnOrderedOutputHasOne) {
  std::set<QueueId> by_key, at_ordered_output;
  for (int key = 0; key < 300; ++key) {
    Copy copy{.component = "out", .due = Instant(1h), .order_key = std::to_string(key)};
    by_key.insert(queue_for(copy, Instant()));
    copy.rank = Instant();
    at_ordered_output.insert(queue_for(copy, Instant()));
  }
  EXPECT_EQ(by_key.size(), kPartitions);
  EXPECT_TRUE(std::ranges::all_of(by_key, is_partition));
  EXPECT_EQ(at_ordered_output.size(), 1U);
}

TEST(Queues, OneKeyOfManySendersSpreadsButAnOrderedOutputStillHasOnePartition) {
  std::set<QueueId> by_sender, at_ordered_output;
  for (int sender = 0; sender < 300; ++sender) {
    Copy copy{.component = "out", .order_key = "k"};
    copy.owner.sender = std::to_string(sender);
    by_sender.insert(queue_for(copy, Instant()));
    copy.rank = Instant();
    at_ordered_output.insert(queue_for(copy, Instant()));
  }
  EXPECT_EQ(by_sender.size(), kPartitions);
  EXPECT_EQ(at_ordered_output.size(), 1U);
}

TEST(Queues, ALaneThatMovesNeverWaitsBehindOneThatIsStuck) {
  for (int host = 0; host < 100; ++host) {
    const Copy copy{.component = "forward", .destination = std::to_string(host)};
    const QueueId moving = overflow_queue_for(copy, true), stuck = overflow_queue_for(copy, false);
    EXPECT_TRUE(is_overflow_queue(moving) && !is_for_the_stuck(moving));
    EXPECT_TRUE(is_overflow_queue(stuck) && is_for_the_stuck(stuck));
  }
}

}  // namespace
}  // namespace safegate::cluster
