#include "store/space_allocator.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/descriptor.h"
#include "base/log.h"
#include "store/journal/disk.h"

namespace safegate::store {
namespace {

uint64_t less(uint64_t amount, uint64_t taken) { return amount - std::min(amount, taken); }

// The reserve is kept from intake, since finishing a message and even deleting one are writes.
uint64_t reserve_of(uint64_t size) { return std::min(size / 16, 256 * kMiB); }

constexpr const char* kReserveFile = "reserve";
constexpr uint64_t kLargestReserveFile = 8 * kMiB;

struct statvfs disk_of(int folder) {
  // A disk whose free space cannot be read counts as full.
  struct statvfs disk {};
  fstatvfs(folder, &disk);
  return disk;
}

}  // namespace

SpaceAllocator::SpaceAllocator(int folder, size_t stores, const Settings& settings)
    : folder_(folder), settings_(settings), shares_(stores) {
  look_at_disk();
}

void SpaceAllocator::configure(const Settings& settings) {
  const std::lock_guard lock(mutex_);
  settings_ = settings;
}

void SpaceAllocator::set_notifier(uint32_t store, EventNotifier* notifier) {
  const std::lock_guard lock(mutex_);
  shares_[store].notifier = notifier;
}

bool SpaceAllocator::release_reserve() {
  const std::lock_guard lock(mutex_);
  reserve_due_ = now() + 1s;
  return ::unlinkat(folder_, kReserveFile, 0) == 0;
}

// Without the file a store only needs an operator sooner, so a failure here is not an error.
void SpaceAllocator::keep_reserve() {
  if (reserve_due_ == kNever || disk_free_ < reserve_of(disk_size_) || now() < reserve_due_) return;
  reserve_due_ = kNever;
  const Descriptor file(::openat(folder_, kReserveFile, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  const uint64_t size = std::min({reserve_of(disk_size_) / 2, kLargestReserveFile, uint64_t{limit.rlim_cur}});
  if (file) ::fallocate(file.get(), 0, 0, static_cast<off_t>(size));
}

void SpaceAllocator::look_at_disk() {
  const struct statvfs disk = disk_of(folder_);
  disk_size_ = disk.f_blocks * disk.f_frsize;
  disk_free_ = disk.f_bavail * disk.f_frsize;
}

uint64_t SpaceAllocator::room_for(const StoreAllocation& share) {
  uint64_t used = 0;
  uint64_t claimed = 0;
  for (const StoreAllocation& each : shares_) {
    used += each.usage.used;
    claimed += each.claimed;
  }
  const auto below = [](uint64_t size, uint64_t taken) { return less(size, taken + reserve_of(size)); };
  // The index takes its own free pages before the disk's, so they count as a part of the reserve.
  uint64_t room =
      less(disk_free_ + std::min(share.usage.free_in_index, reserve_of(disk_size_) / 2), reserve_of(disk_size_));
  if (settings_.max_size) room = std::min(room, below(*settings_.max_size, used));
  limit_.store(used + room, std::memory_order_relaxed);
  return std::min(less(room, claimed), below(share.usage.map, share.usage.index));
}

void SpaceAllocator::report(uint32_t store, const Usage& usage) {
  const std::lock_guard lock(mutex_);
  look_at_disk();
  keep_reserve();
  StoreAllocation& share = shares_[store];
  share.usage = usage;
  share.claimed = share.shortfall = 0;
  // The margins keep /readyz and the log from flapping with each message that finishes.
  const uint64_t room = room_for(share);
  const uint64_t enough = std::max(reserve_of(limit()), std::min(share.refused, limit() / 2));
  if (share.full && room > enough && now() > share.refused_at + 500ms) {
    share.full = false;
    if (--full_stores_ == 0) log::info("there is room in storage again: intake goes on");
  }
}

void SpaceAllocator::report_sender(uint32_t store, const std::string& sender, uint64_t bytes) {
  const std::lock_guard lock(mutex_);
  shares_[store].senders[sender] = bytes;
}

bool SpaceAllocator::claim_for_sender(uint32_t store, const std::string& sender, uint64_t bytes, uint64_t quota) {
  const std::lock_guard lock(mutex_);
  uint64_t total = bytes;
  for (StoreAllocation& share : shares_) total += &share == &shares_[store] ? 0 : share.senders[sender];
  if (total <= quota) shares_[store].senders[sender] = bytes;
  return total <= quota;
}

uint64_t SpaceAllocator::stored_by(uint32_t store, const std::string& sender) {
  const std::lock_guard lock(mutex_);
  return shares_[store].senders[sender];
}

uint64_t SpaceAllocator::claim(uint32_t store, uint64_t wanted) {
  const std::lock_guard lock(mutex_);
  StoreAllocation& share = shares_[store];
  share.claimed = 0;
  // The last look at the disk may be a second old, which is too old to refuse on.
  if (room_for(share) < wanted) look_at_disk();
  share.claimed = std::min(wanted, room_for(share));
  share.shortfall = wanted - share.claimed;
  for (const StoreAllocation& other : shares_) {
    if (share.shortfall > 0 && other.usage.can_give_way && other.notifier != nullptr) other.notifier->notify();
  }
  return share.claimed;
}

bool SpaceAllocator::others_can_give_way(uint32_t store) {
  const std::lock_guard lock(mutex_);
  return std::ranges::any_of(
      shares_, [&](const StoreAllocation& other) { return &other != &shares_[store] && other.usage.can_give_way; });
}

Retention SpaceAllocator::retention(uint32_t store) {
  const std::lock_guard lock(mutex_);
  const uint64_t room = room_for(shares_[store]);
  const bool short_of_room =
      std::ranges::any_of(shares_, [](const StoreAllocation& each) { return each.shortfall > 0; });
  const uint64_t stores = shares_.size();
  // Space comes back a segment at a time, so a segment must be small beside every limit. Each is a mapping, of which a
  // process can have only so many, so a large store has large segments.
  const uint64_t by_limits = std::min(std::max(settings_.history_size / 8 / stores, 8 * kMiB), limit() / 32 / stores);
  const uint64_t by_size = std::min(shares_[store].usage.used / 1024, kGiB);
  const uint64_t segment_bytes = std::max(std::clamp(by_limits, 64 * kKiB, 32 * kMiB), by_size);
  return {.history = settings_.history,
          .history_bytes = settings_.history_size / stores,
          .errors = settings_.error_retention,
          .erase_within = settings_.erase_within,
          .segment_bytes = in_whole_blocks(segment_bytes),
          .squeezed = short_of_room || room < 2 * reserve_of(limit()),
          .lockers = settings_.lockers,
          .indexed_properties = settings_.indexed_properties};
}

void SpaceAllocator::set_full(uint32_t store, uint64_t refused) {
  const std::lock_guard lock(mutex_);
  shares_[store].refused = refused;
  shares_[store].refused_at = now();
  if (std::exchange(shares_[store].full, true) || full_stores_++ > 0) return;
  log::error("storage is full (storage.max_size, or the disk): intake answers 503 until there is room");
}

}  // namespace safegate::store
