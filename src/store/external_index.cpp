#include "store/external_index.h"

#include "store/codec.h"

namespace safegate::store {

std::optional<ExternalRow> find_external_row(const Transaction& txn, const Copy& copy) {
  const auto row = txn.get(Table::external_copies, Key(copy.id.run, copy.id.sequence, copy.identity.key));
  return row ? std::optional(from_bytes<ExternalRow>(*row)) : std::nullopt;
}

std::vector<ExternalRow> external_rows_of(const Transaction& txn, const MessageId& id) {
  std::vector<ExternalRow> copies;
  const Key prefix(id.run, id.sequence);
  Cursor cursor(txn, Table::external_copies, prefix);
  for (auto row = cursor.first(); row; row = cursor.next()) {
    copies.push_back(from_bytes<ExternalRow>(row->value));
  }
  return copies;
}

void add_external_row(Transaction& txn, const Copy& copy, uint64_t sequence) {
  txn.put(Table::external_copies, Key(copy.id.run, copy.id.sequence, copy.identity.key),
          bytes_of(ExternalRow{copy.identity.key, copy.identity.version, sequence}));
}

void erase_external_row(Transaction& txn, const MessageId& id, uint64_t key) {
  txn.erase(Table::external_copies, Key(id.run, id.sequence, key));
}

}  // namespace safegate::store
