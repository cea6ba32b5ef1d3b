#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "engine/destination.h"
#include "engine/store.h"
#include "store/transaction.h"

// The tables `lanes` and `lane_names`, which give a lane by its number and by its name. Call these on the thread that
// owns the transaction.
namespace safegate::store {

struct LaneRow {
  engine::LaneName name;
  // No queued copy is due before this, and `wakeups` has a key with it unless it is kNever. It is zero from when a copy
  // is added until the lane is parked.
  Instant wakes_at;
  // The copies that wait for an earlier one with their order key, and so are not queued.
  uint64_t awaiting = 0;
  engine::StatedLimits flow_limits;
};

LaneRow decode_lane(std::string_view bytes);
// Returns an empty row if there is none.
LaneRow read_lane(const Transaction& txn, uint32_t number);
std::optional<uint32_t> find_lane(const Transaction& txn, const engine::LaneName& name);

void write_lane(Transaction& txn, uint32_t number, const LaneRow& row);
void add_lane_names(Transaction& txn, uint32_t number, const engine::LaneName& name);
void erase_lane(Transaction& txn, uint32_t number, const engine::LaneName& name);

// Visits the lanes that have a destination, or those that have a flow, in the order of those keys, from `from` on and
// until the visitor returns false.
void scan_lanes(const Transaction& txn, engine::BacklogOrder order, std::string_view from,
                const std::function<bool(uint32_t number, LaneRow&& row)>& visit);

}  // namespace safegate::store
