#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "engine/store.h"

// The rows of the `meta` table that say how far each schedule has come. Any thread may call.
namespace safegate::store {

class DataFolder;
class Transaction;

// Every folder has this store, whatever the number of shards.
inline constexpr uint32_t kScheduleStore = 0;

struct SchedulePosition {
  bool operator==(const SchedulePosition&) const = default;

  // A digest of the cron expression and the time zone.
  uint64_t definition = 0;
  // Each tick up to this time has made its message, or never will.
  std::chrono::sys_seconds done_until;
  // The highest `done_until` that was given up because the wall clock was far behind it.
  std::chrono::sys_seconds given_up;
};

std::map<std::string, SchedulePosition> read_schedule_positions(const DataFolder& folder);

// Returns the operation that stores a schedule's position, or erases it if there is none. It is for a custom mutation
// or an accept in kScheduleStore.
std::unique_ptr<const engine::StoreOperation> set_schedule_position(const std::string& name,
                                                                    std::optional<SchedulePosition> position);

// Writes every position again, so that a rebuild finds it in the newest segment.
void rewrite_schedule_positions(Transaction& txn);

}  // namespace safegate::store
