#include "shard/shared_limits.h"

#include <gtest/gtest.h>

namespace safegate::shard {
namespace {

TEST(SharedLimits, ForgetsOldFailuresOfOneOutputButNotThoseOfAnother) {
  constexpr int kNamed = 50'000;
  SharedLimits shared_limits;
  const auto fail = [&](const engine::LaneName& lane, int tick) {
    const ClockReading now{Instant(1s * tick), WallTime(1s * tick)};
    shared_limits.destination(lane.destination, now.instant)->monitor(lane.component).record_failure(lane, {}, {}, now);
  };
  fail({"orders", "http://orders.test"}, 1);
  for (int i = 0; i < kNamed; ++i) fail({"forward", "http://" + std::to_string(i)}, i + 2);

  const std::vector<engine::DestinationState> known = shared_limits.destinations({}, {});
  EXPECT_LT(known.size(), 20'000U);
  const std::string oldest_kept = "http://" + std::to_string(kNamed - engine::kLanesRemembered);
  for (const std::string& origin : {std::string("http://orders.test"), oldest_kept}) {
    const auto found = std::ranges::find(known, origin, &engine::DestinationState::origin);
    ASSERT_TRUE(found != known.end()) << origin;
    EXPECT_TRUE(found->lanes.at(0).failing());
  }
}

}  // namespace
}  // namespace safegate::shard
