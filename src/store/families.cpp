#include "store/families.h"

#include "store/codec.h"

// The counts are the root's own row, which sorts before those of the other members.
namespace safegate::store {

void Family::count(CopyState state, int change) {
  if (state == CopyState::pending) pending += change;
  if (state == CopyState::error) errors += change;
}

Family read_family(const Transaction& txn, uint64_t root, const Slot& root_slot) {
  if (root_slot.has(Slot::kHasFamily))
    return from_bytes<Family>(txn.get(Table::families, Key(root, root)).value_or(""));
  Family alone{.copies = 1, .troubled = root_slot.has(Slot::kTroubled)};
  alone.count(root_slot.state, 1);
  return alone;
}

void write_family(Transaction& txn, uint64_t root, const Family& family) {
  txn.put(Table::families, Key(root, root), bytes_of(family));
}

void add_member(Transaction& txn, uint64_t root, uint64_t member) { txn.put(Table::families, Key(root, member), ""); }

void erase_family(Transaction& txn, uint64_t root, const std::vector<uint64_t>& members) {
  for (const uint64_t member : members) txn.erase(Table::families, Key(root, member));
}

std::vector<uint64_t> members_of(const Transaction& txn, uint64_t root, const Slot& root_slot) {
  std::vector<uint64_t> members{root};
  if (!root_slot.has(Slot::kHasFamily)) return members;
  Cursor cursor(txn, Table::families);
  for (auto row = cursor.at_or_after(Key(root, root + 1)); row && key_part(row->key) == root; row = cursor.next()) {
    members.push_back(key_part(row->key, 1));
  }
  return members;
}

}  // namespace safegate::store
