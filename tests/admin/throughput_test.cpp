#include "admin/throughput.h"

#include <gmock/gmock.h>

namespace safegate::admin {
namespace {

using testing::ElementsAre;
using Counts = Throughput::Counts;

engine::Totals totals_of_out(uint64_t sent, uint64_t failed) {
  return {.components = {{"out", {.sent_total = sent, .failed_total = failed}}}};
}

TEST(Throughput, CountsOnlyWhatFollowsTheStartInTheMinuteThatItHappened) {
  const Instant start(1000s);
  Throughput throughput(start, totals_of_out(100, 10));
  throughput.sample(start + 30s, totals_of_out(102, 10));
  throughput.sample(start + 1min, totals_of_out(103, 11));
  throughput.sample(start + 2min, totals_of_out(103, 11));
  throughput.sample(start + 2min + 2s, totals_of_out(108, 11));
  throughput.sample(start + 2min + 1s, totals_of_out(107, 11));
  EXPECT_THAT(throughput.series("out", 4, 1), ElementsAre(Counts{}, Counts{3, 1}, Counts{}, Counts{5, 0}));
  EXPECT_THAT(throughput.series("out", 1, 3), ElementsAre(Counts{8, 1}));
  EXPECT_THAT(throughput.series("other", 1, 1), ElementsAre(Counts{}));
  EXPECT_TRUE(throughput.next_minute(start + 1min) == start + 2min);
}

TEST(Throughput, ForgetsWhatIsOlderThanThePeriod) {
  Throughput throughput(Instant(), {});
  for (uint64_t minute = 0; minute < 3000; ++minute) {
    throughput.sample(Instant(1min * minute), totals_of_out(minute, 0));
    throughput.sample(Instant(1min * minute + 30s), totals_of_out(minute + 1, 0));
  }
  EXPECT_THAT(throughput.series("out", 1, 60), ElementsAre(Counts{60, 0}));
  EXPECT_THAT(throughput.series("out", 96, 15), testing::Each(Counts{15, 0}));
}

}  // namespace
}  // namespace safegate::admin
