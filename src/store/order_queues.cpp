#include "store/order_queues.h"

#include <xxhash.h>

#include "config/graph.h"
#include "store/codec.h"

namespace safegate::store {
namespace {

uint64_t owner_of_order_queue(const Copy& copy) {
  const auto mix = [](std::string_view text, uint64_t seed) {
    return XXH3_64bits_withSeed(text.data(), text.size(), seed);
  };
  const uint64_t hash = mix(copy.component, mix(copy.owner.sender, 0));
  return copy.component == config::kForward ? mix(copy.destination, hash) : hash;
}

Key<3> order_key_of(const OrderPosition& position) { return Key(position.owner, position.key_hash, position.ordinal); }

std::optional<uint64_t> first_in_order_queue(const Transaction& txn, const OrderPosition& position) {
  const auto row = Cursor(txn, Table::order, Key(position.owner, position.key_hash)).first();
  if (!row) return std::nullopt;
  return from_bytes<uint64_t>(row->value);
}

}  // namespace

OrderPosition::OrderPosition(const Copy& copy, uint64_t ordinal_number)
    : owner(owner_of_order_queue(copy)),
      key_hash(XXH3_64bits_withSeed(copy.order_key.data(), copy.order_key.size(), owner)),
      ordinal(ordinal_number) {}

void scan_first_in_order_queues(const Transaction& txn, const std::function<void(uint64_t)>& visit) {
  Cursor cursor(txn, Table::order);
  for (auto row = cursor.first(); row;
       row = cursor.at_or_after(Key(key_part(row->key), key_part(row->key, 1), UINT64_MAX))) {
    visit(from_bytes<uint64_t>(row->value));
  }
}

std::optional<uint64_t> find_free_position(const Transaction& txn, OrderPosition& position) {
  Cursor cursor(txn, Table::order, Key(position.owner, position.key_hash));
  auto row = cursor.at_or_after(order_key_of(position));
  for (; row && key_part(row->key, 2) == position.ordinal; row = cursor.next()) ++position.ordinal;
  return row ? std::optional(from_bytes<uint64_t>(row->value)) : std::nullopt;
}

bool join_order_queue(Transaction& txn, const OrderPosition& position, uint64_t sequence) {
  txn.put(Table::order, order_key_of(position), bytes_of(sequence));
  txn.insert(Table::order_positions, Key(sequence), bytes_of(position));
  // Looking back finds a predecessor at once, where looking from the front would pass every key that has just left.
  return !Cursor(txn, Table::order, Key(position.owner, position.key_hash)).before(order_key_of(position));
}

OrderPosition detach_position(Transaction& txn, uint64_t sequence) {
  const auto position = from_bytes<OrderPosition>(txn.get(Table::order_positions, Key(sequence)).value_or(""));
  txn.erase(Table::order_positions, Key(sequence));
  return position;
}

std::optional<uint64_t> leave_order_queue(Transaction& txn, const OrderPosition& position) {
  txn.erase(Table::order, order_key_of(position));
  return first_in_order_queue(txn, position);
}

}  // namespace safegate::store
