#include "script/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/check.h"

namespace safegate::script {
namespace {

// This bit is set in the capacity of a block that is free.
constexpr size_t kFreeBit = 1;
// A shorter gap costs less to copy than to skip.
constexpr size_t kMinGap = 512;
constexpr size_t kMostFromMalloc = size_t{1} << 20, kLargestPooled = size_t{4} << 20;

class MappedMemory final : public std::pmr::memory_resource {
  void* do_allocate(size_t size, size_t /*alignment*/) override {
    void* pages = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return pages;
  }
  void do_deallocate(void* pages, size_t size, size_t /*alignment*/) override { munmap(pages, size); }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
};

size_t& capacity_of(void* block) { return static_cast<size_t*>(block)[-1]; }

}  // namespace

Arena::Arena() : memory_(new char[kSize]) {}

bool Arena::is_inside(const void* block) const {
  return reinterpret_cast<uintptr_t>(block) - reinterpret_cast<uintptr_t>(memory_.get()) < kSize;
}

void* Arena::resize(void* block, size_t size) {
  if (size > limit_) return nullptr;
  const size_t capacity = (std::max(size, kGrain) + kGrain - 1) / kGrain * kGrain;
  if (block == nullptr) return allocate(capacity);
  const size_t before = capacity_of(block);
  if (capacity <= before && capacity > before / 2) return block;
  void* moved = allocate(capacity);
  if (moved == nullptr) return nullptr;
  std::memcpy(moved, block, std::min(before, capacity));
  release(block);
  return moved;
}

void* Arena::allocate(size_t capacity) {
  void* block = nullptr;
  if (capacity <= kLargestReused && reusable_[capacity / kGrain] != nullptr) {
    block = reusable_[capacity / kGrain];
    reusable_[capacity / kGrain] = *static_cast<void**>(block);
  } else if ((capacity <= kLargestInside || image_.empty()) && used_ + sizeof(size_t) + capacity <= kSize) {
    block = memory_.get() + used_ + sizeof(size_t);
    used_ += sizeof(size_t) + capacity;
  } else {
    return spill(capacity);
  }
  capacity_of(block) = capacity;
  return block;
}

void* Arena::spill(size_t capacity) {
  const size_t size = sizeof(MallocBlock) + capacity;
  if (spilled_bytes_ + size > limit_) return nullptr;
  if (spilled_bytes_ + size > kMostFromMalloc) return map(capacity);
  auto* head = static_cast<MallocBlock*>(std::malloc(size));
  if (head == nullptr) return nullptr;
  *head = {nullptr, spilled_, capacity};
  if (spilled_ != nullptr) spilled_->previous = head;
  spilled_ = head;
  spilled_bytes_ += size;
  return head + 1;
}

void* Arena::map(size_t capacity) {
  static MappedMemory pages;
  const size_t size = sizeof(MallocBlock) + capacity;
  try {
    if (!mapped_) mapped_.emplace(std::pmr::pool_options{.largest_required_pool_block = kLargestPooled}, &pages);
    auto* head = static_cast<MallocBlock*>(mapped_->allocate(size, kGrain));
    *head = {head, nullptr, capacity};
    spilled_bytes_ += size;
    return head + 1;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

void Arena::release(void* block) {
  if (block == nullptr) return;
  const size_t capacity = capacity_of(block);
  if (is_inside(block)) {
    capacity_of(block) |= kFreeBit;
    if (capacity > kLargestReused) return;
    *static_cast<void**>(block) = reusable_[capacity / kGrain];
    reusable_[capacity / kGrain] = block;
    return;
  }
  MallocBlock* head = static_cast<MallocBlock*>(block) - 1;
  spilled_bytes_ -= sizeof(MallocBlock) + capacity;
  if (head->previous == head) return mapped_->deallocate(head, sizeof(MallocBlock) + capacity, kGrain);
  (head->previous != nullptr ? head->previous->next : spilled_) = head->next;
  if (head->next != nullptr) head->next->previous = head->previous;
  std::free(head);
}

void Arena::free_spilled() {
  while (spilled_ != nullptr) release(spilled_ + 1);
  mapped_.reset();
  spilled_bytes_ = 0;
}

void Arena::seal() {
  SAFEGATE_CHECK(spilled_bytes_ == 0);
  for (size_t offset = 0, size = 0; offset < used_; offset += size) {
    const size_t capacity = capacity_of(memory_.get() + offset + sizeof(size_t));
    size = sizeof(size_t) + (capacity & ~kFreeBit);
    if ((capacity & kFreeBit) != 0) continue;
    if (live_.empty() || offset - live_.back().offset - live_.back().size >= kMinGap) live_.push_back({offset, 0});
    live_.back().size = offset + size - live_.back().offset;
  }
  image_.assign(memory_.get(), memory_.get() + used_);
  reusable_ = {};
}

void Arena::restore() {
  free_spilled();
  for (const Region& each : live_) std::memcpy(memory_.get() + each.offset, image_.data() + each.offset, each.size);
  used_ = image_.size();
  reusable_ = {};
}

}  // namespace safegate::script
