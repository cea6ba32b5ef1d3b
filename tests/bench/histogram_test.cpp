#include "bench/histogram.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace safegate::bench {
namespace {

TEST(Histogram, IsZeroWhenEmpty) { EXPECT_EQ(Histogram().percentile(50), Duration::zero()); }

TEST(Histogram, IsExactForSmallValues) {
  Histogram histogram;
  for (int value = 1; value <= 200; ++value) histogram.record(Duration(value));
  EXPECT_EQ(histogram.percentile(0), 1us);
  EXPECT_EQ(histogram.percentile(50), 100us);
  EXPECT_EQ(histogram.percentile(99), 198us);
  EXPECT_EQ(histogram.percentile(100), 200us);
}

TEST(Histogram, LeavesOneInAThousandAboveTheLastPercentile) {
  Histogram histogram;
  for (int i = 0; i < 999; ++i) histogram.record(10us);
  histogram.record(1s);
  EXPECT_EQ(histogram.percentile(99.9), 10us);
  EXPECT_EQ(histogram.percentile(100), 1s);
}

TEST(Histogram, IsNeverLowAndUnderOnePercentHigh) {
  std::mt19937_64 random(1);
  Histogram histogram;
  std::vector<int64_t> values;
  for (int i = 0; i < 10'000; ++i) {
    const uint64_t shift = 20 + random() % 44;
    values.push_back(static_cast<int64_t>(random() >> shift));
    histogram.record(Duration(values.back()));
  }
  std::sort(values.begin(), values.end());
  for (size_t percent = 1; percent <= 100; ++percent) {
    const int64_t exact = values[percent * 100 - 1];
    EXPECT_GE(histogram.percentile(percent).count(), exact);
    EXPECT_LE(histogram.percentile(percent).count(), exact + exact / 100);
  }
}

TEST(Histogram, TakesTheExtremes) {
  Histogram histogram;
  histogram.record(-5us);
  histogram.record(Duration::max());
  EXPECT_EQ(histogram.percentile(50), Duration::zero());
  EXPECT_EQ(histogram.percentile(100), Duration::max());
}

TEST(Median, IsTheMiddleOrTheMeanOfTheMiddleTwo) {
  EXPECT_EQ(median({7}), 7);
  EXPECT_EQ(median({9, 1, 2}), 2);
  EXPECT_EQ(median({9, 1, 2, 4}), 3);
}

}  // namespace
}  // namespace safegate::bench
