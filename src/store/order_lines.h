#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "store/lmdb.h"

// The pending copies that share a lane and an order key stand in a line, and only the first of a line is in the queue.
namespace safegate::store {

// A place in a line. Stored as it lies in memory.
struct Turn {
  Turn() = default;
  // Tickets must rise. Two keys with one hash only share a line, which keeps the order of both.
  Turn(uint32_t lane_number, std::string_view order_key, uint64_t ticket_number);

  bool in_line_with(const Turn& other) const { return lane == other.lane && key_hash == other.key_hash; }

  uint64_t lane = 0;
  uint64_t key_hash = 0;
  uint64_t ticket = 0;
};

// Gives the turn to the copy, and says whether it is first.
bool take_turn(Transaction& txn, const Turn& turn, uint64_t sequence);
// Parts the copy from its turn, which stays in the line until it is taken again or ended.
Turn part_from_turn(Transaction& txn, uint64_t sequence);
// Gives the copy that is then first, if there is one.
std::optional<uint64_t> end_turn(Transaction& txn, const Turn& turn);

}  // namespace safegate::store
