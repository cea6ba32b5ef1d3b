#pragma once

#include <atomic>

#include "base/doorbell.h"

namespace safegate::shard {

// Tells a scheduler, from any thread, that something which its lanes wait for in another shard's hands may have come.
class Pager {
 public:
  explicit Pager(Doorbell& doorbell) : doorbell_(doorbell) {}

  void page() {
    paged_.store(true, std::memory_order_release);
    doorbell_.ring();
  }
  bool answer() { return paged_.load(std::memory_order_relaxed) && paged_.exchange(false, std::memory_order_acquire); }

 private:
  Doorbell& doorbell_;
  std::atomic<bool> paged_{false};
};

}  // namespace safegate::shard
