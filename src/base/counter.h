#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>

namespace safegate {

// One thread writes and any may read, so counting needs no locked instruction.
class Counter {
 public:
  void add(uint64_t amount = 1) { set(get() + amount); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

// Counts values by the first bound that they do not exceed. The last bucket has those above every bound.
struct Histogram {
  using Bounds = std::array<uint64_t, 12>;

  void record(uint64_t value) {
    buckets[std::ranges::lower_bound(bounds, value) - bounds.begin()].add();
    sum.add(value);
  }

  const Bounds bounds;
  std::array<Counter, std::tuple_size_v<Bounds> + 1> buckets{};
  Counter sum{};
};

}  // namespace safegate
