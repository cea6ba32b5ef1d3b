#include "store/filed.h"

#include "store/codec.h"

namespace safegate::store {

std::optional<FiledCopy> filed_like(const Transaction& txn, const Copy& copy) {
  const auto row = txn.get(Table::filed, Key(copy.id.run, copy.id.sequence, copy.lineage.key));
  return row ? std::optional(from_bytes<FiledCopy>(*row)) : std::nullopt;
}

std::vector<FiledCopy> filed_copies(const Transaction& txn, const MessageId& id) {
  std::vector<FiledCopy> copies;
  const Key prefix(id.run, id.sequence);
  Cursor cursor(txn, Table::filed);
  for (auto row = cursor.at_or_after(prefix); row && row->key.starts_with(prefix); row = cursor.next()) {
    copies.push_back(from_bytes<FiledCopy>(row->value));
  }
  return copies;
}

void add_filed_row(Transaction& txn, const Copy& copy, uint64_t sequence) {
  txn.put(Table::filed, Key(copy.id.run, copy.id.sequence, copy.lineage.key),
          bytes_of(FiledCopy{copy.lineage.key, copy.lineage.version, sequence}));
}

void erase_filed_row(Transaction& txn, const MessageId& id, uint64_t key) {
  txn.erase(Table::filed, Key(id.run, id.sequence, key));
}

}  // namespace safegate::store
