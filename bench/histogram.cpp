#include "bench/histogram.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/check.h"

namespace safegate::bench {
namespace {

// Each power of two is cut into 128 buckets. Values below 256 have a bucket each.
constexpr unsigned kBucketBits = 7;

size_t bucket_of(uint64_t value) {
  const auto shift = static_cast<size_t>(std::bit_width(value >> (kBucketBits + 1)));
  return (shift << kBucketBits) + (value >> shift);
}

uint64_t highest_in_bucket(size_t bucket) {
  const size_t shift = std::max<size_t>(bucket >> kBucketBits, 1) - 1;
  return ((bucket - (shift << kBucketBits) + 1) << shift) - 1;
}

}  // namespace

Histogram::Histogram() : buckets_(bucket_of(Duration::max().count()) + 1) {}

void Histogram::record(Duration duration) {
  duration = std::max(duration, Duration::zero());
  ++buckets_[bucket_of(duration.count())];
  ++count_;
  max_ = std::max(max_, duration);
}

Duration Histogram::percentile(double percent) const {
  // The small subtraction keeps 99.9% of 1,000 from rounding up to 1,000.
  const auto rank = static_cast<uint64_t>(std::max(1.0, std::ceil(percent / 100 * static_cast<double>(count_) - 1e-6)));
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
    seen += buckets_[bucket];
    if (seen >= rank) return std::min(max_, Duration(highest_in_bucket(bucket)));
  }
  return max_;
}

double median(std::vector<double> values) {
  SAFEGATE_CHECK(!values.empty());
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace safegate::bench
