#include "store/copy_groups.h"

#include "store/codec.h"

// The counts are the root's own row, which sorts before those of the other members.
namespace safegate::store {

void CopyGroup::count(CopyState state, int change) {
  if (state == CopyState::pending) pending += change;
  if (state == CopyState::error) errors += change;
}

CopyGroup read_copy_group(const Transaction& txn, uint64_t root, const Slot& root_slot) {
  if (root_slot.has(Slot::kHasCopyGroup))
    return from_bytes<CopyGroup>(txn.get(Table::copy_groups, Key(root, root)).value_or(""));
  CopyGroup alone{.copies = 1, .troubled = root_slot.has(Slot::kTroubled)};
  alone.count(root_slot.state, 1);
  return alone;
}

void write_copy_group(Transaction& txn, uint64_t root, const CopyGroup& copy_group) {
  txn.put(Table::copy_groups, Key(root, root), bytes_of(copy_group));
}

void add_member(Transaction& txn, uint64_t root, uint64_t member) {
  txn.put(Table::copy_groups, Key(root, member), "");
}

void erase_copy_group(Transaction& txn, uint64_t root, const std::vector<uint64_t>& members) {
  for (const uint64_t member : members) txn.erase(Table::copy_groups, Key(root, member));
}

std::vector<uint64_t> members_of(const Transaction& txn, uint64_t root, const Slot& root_slot) {
  std::vector<uint64_t> members{root};
  if (!root_slot.has(Slot::kHasCopyGroup)) return members;
  Cursor cursor(txn, Table::copy_groups, Key(root));
  for (auto row = cursor.at_or_after(Key(root, root + 1)); row; row = cursor.next()) {
    members.push_back(key_part(row->key, 1));
  }
  return members;
}

}  // namespace safegate::store
