#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "message/copy.h"
#include "store/transaction.h"

// A sender's pending copies that share an output and an order key form an order queue, of which only the first is in
// the DueQueue. So the order holds over flows, and when the output's address changes. At `forward`, where each message
// names a target, each destination has its own order queues. Call these on the thread that owns the transaction.
namespace safegate::store {

// A position in an order queue. It is stored as it lies in memory.
struct OrderPosition {
  OrderPosition() = default;
  // Ordinals must rise. Two keys with one hash only share an order queue, which keeps the order of both.
  OrderPosition(const Copy& copy, uint64_t ordinal_number);

  bool shares_queue_with(const OrderPosition& other) const {
    return owner == other.owner && key_hash == other.key_hash;
  }

  // The hash of the sender's name, the output's and, at `forward`, the destination.
  uint64_t owner = 0;
  uint64_t key_hash = 0;
  uint64_t ordinal = 0;
};

void scan_first_in_order_queues(const Transaction& txn, const std::function<void(uint64_t sequence)>& visit);

// Raises the ordinal until no copy has the position. Returns the copy that comes next in the order queue, if one does.
std::optional<uint64_t> find_free_position(const Transaction& txn, OrderPosition& position);

// Gives the position to the copy, and returns whether the copy is first in its order queue.
bool join_order_queue(Transaction& txn, const OrderPosition& position, uint64_t sequence);
// Detaches the copy from its position, which stays in the order queue until it is joined again or left.
OrderPosition detach_position(Transaction& txn, uint64_t sequence);
// Removes a position. Returns the copy that is then first, if there is one.
std::optional<uint64_t> leave_order_queue(Transaction& txn, const OrderPosition& position);

}  // namespace safegate::store
