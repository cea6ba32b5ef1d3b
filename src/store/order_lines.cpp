#include "store/order_lines.h"

#include <xxhash.h>

#include "store/codec.h"

namespace safegate::store {
namespace {

Key<3> order_key_of(const Turn& turn) { return Key(turn.lane, turn.key_hash, turn.ticket); }

std::optional<uint64_t> first_in_line(const Transaction& txn, const Turn& turn) {
  const Key line(turn.lane, turn.key_hash);
  const auto row = Cursor(txn, Table::order).at_or_after(line);
  if (!row || !row->key.starts_with(std::string_view(line))) return std::nullopt;
  return from_bytes<uint64_t>(row->value);
}

}  // namespace

Turn::Turn(uint32_t lane_number, std::string_view order_key, uint64_t ticket_number)
    : lane(lane_number), key_hash(XXH3_64bits(order_key.data(), order_key.size())), ticket(ticket_number) {}

bool take_turn(Transaction& txn, const Turn& turn, uint64_t sequence) {
  txn.put(Table::order, order_key_of(turn), bytes_of(sequence));
  txn.put(Table::turns, Key(sequence), bytes_of(turn));
  return first_in_line(txn, turn) == sequence;
}

Turn part_from_turn(Transaction& txn, uint64_t sequence) {
  const auto turn = from_bytes<Turn>(txn.get(Table::turns, Key(sequence)).value_or(""));
  txn.erase(Table::turns, Key(sequence));
  return turn;
}

std::optional<uint64_t> end_turn(Transaction& txn, const Turn& turn) {
  txn.erase(Table::order, order_key_of(turn));
  return first_in_line(txn, turn);
}

}  // namespace safegate::store
