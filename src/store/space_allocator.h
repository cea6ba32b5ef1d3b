#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "base/event_notifier.h"
#include "base/text.h"
#include "store/retention.h"
#include "store/settings.h"

namespace safegate::store {

// Shares storage.max_size and the disk among a folder's stores, whose committers call it once or twice a commit. The
// Gateway owns it, and any thread may call.
class SpaceAllocator {
 public:
  struct Usage {
    uint64_t used = 0;
    // The part of that which is in the index, and the most that the index can hold.
    uint64_t index = 0;
    uint64_t map = 0;
    uint64_t free_in_index = 0;
    // The store has history or garbage to give up if it is squeezed.
    bool can_give_way = false;
  };

  // The descriptor is the data folder's, and must outlive this.
  SpaceAllocator(int folder, size_t stores, const Settings& settings);
  void configure(const Settings& settings);

  // The notifier is called when another store is short of room, and must last until it is replaced by null.
  void set_notifier(uint32_t store, EventNotifier* notifier);

  // Records a store's usage, and ends its claim.
  void report(uint32_t store, const Usage& usage);
  // Records what the store holds of a named sender's. The second does so only if all stores are then within the quota.
  void report_sender(uint32_t store, const std::string& sender, uint64_t bytes);
  bool claim_for_sender(uint32_t store, const std::string& sender, uint64_t bytes, uint64_t quota);
  uint64_t stored_by(uint32_t store, const std::string& sender);
  // Sets aside up to `wanted` bytes for new messages, and returns how many. A shortfall squeezes every store.
  uint64_t claim(uint32_t store, uint64_t wanted);
  bool others_can_give_way(uint32_t store);
  Retention retention(uint32_t store);

  // A store is full from when it refuses a message of this size until it has room again.
  void set_full(uint32_t store, uint64_t refused);
  // Removes the file `reserve`. On a disk that something else has filled, that makes room for the writes by which
  // a store gives its own space back. The file is made again once the disk has room. Returns whether it was there.
  bool release_reserve();

  // These never block.
  bool full() const { return full_stores_.load(std::memory_order_relaxed) > 0; }
  uint64_t limit() const { return limit_.load(std::memory_order_relaxed); }

 private:
  struct StoreAllocation {
    Usage usage;
    TextMap<uint64_t> senders;
    uint64_t claimed = 0;
    uint64_t shortfall = 0;
    bool full = false;
    uint64_t refused = 0;
    Instant refused_at;
    EventNotifier* notifier = nullptr;
  };

  void look_at_disk();
  void keep_reserve();
  uint64_t room_for(const StoreAllocation& share);

  const int folder_;
  std::mutex mutex_;
  Settings settings_;
  std::vector<StoreAllocation> shares_;
  uint64_t disk_size_ = 0;
  uint64_t disk_free_ = 0;
  // When the file `reserve` is next to be made.
  Instant reserve_due_;
  std::atomic<uint32_t> full_stores_{0};
  std::atomic<uint64_t> limit_{0};
};

}  // namespace safegate::store
