#include "shard/lane.h"

#include <gtest/gtest.h>

namespace safegate::shard {
namespace {

class LaneRoom : public testing::Test, engine::Output {
 protected:
  Lane& lane_that_was(engine::Outcome::Kind answered) {
    Lane& lane = lanes_.emplace_back(engine::LaneName{"main", ""}, shared_limits_, budget_, LaneWaker{&waker_, 0},
                                     ready_, Instant());
    lane.bind(&component_, this);
    lane.learn_from(Copy{.content = std::make_shared<Content>()}, {.kind = answered}, Instant());
    return lane;
  }

  // Takes copies through their commits, one at a time, until the lane has no room.
  static uint64_t fill(Lane& lane, uint64_t copy_bytes) {
    auto content = std::make_shared<Content>();
    content->body.resize(copy_bytes - footprint(Copy{.content = content}));
    while (lane.try_reserve_memory(copy_bytes, Instant())) {
      lane.queue.expect(copy_bytes, -1);
      lane.queue.push(std::make_unique<Copy>(Copy{.content = content}), false);
    }
    return lane.queue.bytes();
  }

 private:
  void send(engine::Attempt& /*attempt*/) override {}

  EventNotifier notifier_;
  Waker waker_{notifier_};
  SharedLimits shared_limits_;
  SendBudget budget_;
  config::Component component_;
  Lane::Queue ready_;
  std::deque<Lane> lanes_;
};

TEST_F(LaneRoom, AHealthyLaneHoldsTwoBatchesOfLargeMessages) {
  EXPECT_GE(fill(lane_that_was(engine::Outcome::Kind::sent), 17 * kKiB), 17 * kKiB * 2 * 256);
}

TEST_F(LaneRoom, CopiesThatAreBeingCommittedCountOnlyAgainstALaneThatIsNotHealthy) {
  const auto reserved_mebibytes = [](Lane& lane) {
    int count = 0;
    while (count < 100 && lane.try_reserve_memory(kMiB, Instant())) ++count;
    return count;
  };
  EXPECT_EQ(reserved_mebibytes(lane_that_was(engine::Outcome::Kind::connection_error)), 4);
  EXPECT_EQ(reserved_mebibytes(lane_that_was(engine::Outcome::Kind::sent)), 100);
}

TEST_F(LaneRoom, SmallMessagesAndUnprovenLanesGetOnlyTheUsualShare) {
  EXPECT_EQ(fill(lane_that_was(engine::Outcome::Kind::sent), 2 * kKiB), SendBudget::kLaneWaitingBytes);
  EXPECT_EQ(fill(lane_that_was(engine::Outcome::Kind::connection_error), 16 * kKiB), SendBudget::kLaneWaitingBytes);
}

TEST_F(LaneRoom, LanesOfLargeMessagesStayWithinTheShardsShareAndLeaveAnotherALittle) {
  const uint64_t first = fill(lane_that_was(engine::Outcome::Kind::sent), 16 * kKiB);
  EXPECT_EQ(first + fill(lane_that_was(engine::Outcome::Kind::sent), 16 * kKiB), SendBudget::kWaitingBytes);
  EXPECT_EQ(fill(lane_that_was(engine::Outcome::Kind::sent), 2 * kKiB), SendBudget::kSmallLaneBytes - 2 * kKiB);
}

}  // namespace
}  // namespace safegate::shard
