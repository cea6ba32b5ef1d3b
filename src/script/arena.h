#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <vector>

namespace safegate::script {

// The memory of one JavaScript heap, which can be put back byte for byte as it was when it was sealed. That is how a
// run leaves nothing behind, and it takes a hundredth of the time that making a heap does. Owned by an Interpreter;
// call only on its thread.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  ~Arena() { free_spilled(); }

  // Works as realloc does. Returns null if the blocks that do not fit in the arena would take more than the limit.
  void* resize(void* block, size_t size);
  void release(void* block);

  void set_limit(size_t bytes) { limit_ = bytes; }
  // The memory outside the arena once a block of this size is added, as far as the limit allows.
  size_t spilled_with(size_t size) const { return spilled_bytes_ + (size > limit_ ? 0 : size); }
  void seal();
  void restore();

 private:
  static constexpr size_t kSize = 512 * 1024, kGrain = 8, kLargestReused = 1024, kLargestInside = 16 * 1024;

  // The head of a block outside the arena. Every block has its capacity just before it. One from `mapped_` is in no
  // list, and is its own `previous`.
  struct MallocBlock {
    MallocBlock* previous;
    MallocBlock* next;
    size_t capacity;
  };
  struct Region {
    size_t offset;
    size_t size;
  };

  void* allocate(size_t capacity);
  void* spill(size_t capacity);
  void* map(size_t capacity);
  void free_spilled();
  bool is_inside(const void* block) const;

  std::unique_ptr<char[]> memory_;
  size_t used_ = 0;
  std::array<void*, kLargestReused / kGrain + 1> reusable_{};

  MallocBlock* spilled_ = nullptr;
  // malloc keeps what a thread frees for that thread, so every thread that had run a large script would stay large.
  // Such a run therefore takes its memory from the kernel, and gives it back at its end.
  std::optional<std::pmr::unsynchronized_pool_resource> mapped_;
  size_t spilled_bytes_ = 0;
  size_t limit_ = SIZE_MAX;

  std::vector<char> image_;
  // The parts of the image that were in use.
  std::vector<Region> live_;
};

}  // namespace safegate::script
