#include "store/external_index.h"

#include <algorithm>
#include <map>

#include "store/codec.h"
#include "store/slots.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

constexpr unsigned kIdSequenceBits = 48;

}  // namespace

uint64_t pack_place(const MessageId& id) {
  return (uint64_t{(id.store + 1) % MessageId::kMaxStores} << kIdSequenceBits) | id.sequence;
}

MessageId unpack_place(uint64_t run, uint64_t place) {
  const auto store = static_cast<uint32_t>(place >> kIdSequenceBits);
  return {run, (store + MessageId::kExternalStore) % MessageId::kMaxStores,
          place & ((uint64_t{1} << kIdSequenceBits) - 1)};
}

// The upper half of a key is zero, but for the hashes of 0.1.0, whose copies may be stored apart from each other.
ExternalIdentity identity_of_child(const ExternalIdentity& parent, uint64_t content_key, uint64_t place) {
  return {.key = (parent.key & ~uint64_t{UINT32_MAX}) + place,
          .content_key = content_key,
          .version = 1,
          .made = parent.made == WallTime() ? parent.made : parent.made + 1us,
          .is_counted_elsewhere = parent.is_counted_elsewhere};
}

std::optional<ExternalRow> find_external_row(const Transaction& txn, const MessageId& id, uint64_t key) {
  const auto row = txn.get(Table::external_copies, Key(id.run, pack_place(id), key));
  return row ? std::optional(from_bytes<ExternalRow>(*row)) : std::nullopt;
}

std::vector<ExternalRow> external_rows_of(const Transaction& txn, const MessageId& id) {
  std::vector<ExternalRow> copies;
  Cursor cursor(txn, Table::external_copies, Key(id.run, pack_place(id)));
  for (auto row = cursor.first(); row; row = cursor.next()) copies.push_back(from_bytes<ExternalRow>(row->value));
  return copies;
}

std::optional<Message> read_external_message(const Transaction& txn, const MessageId& id, engine::ReadDepth depth) {
  std::map<uint64_t, ExternalRow> by_sequence;
  for (const ExternalRow& row : external_rows_of(txn, id)) by_sequence[row.sequence] = row;
  Message message;
  for (const auto& [sequence, row] : by_sequence) {
    std::optional<Message> part = Snapshot(txn).message(sequence, depth);
    if (part) std::ranges::move(part->copies, std::back_inserter(message.copies));
  }
  if (message.copies.empty()) return std::nullopt;
  for (Copy& copy : message.copies) {
    // The id and the identity come from the index, since a damaged record has lost them.
    const ExternalRow& row = by_sequence[copy.handle.sequence];
    copy.id = id;
    copy.identity.key = row.key;
    copy.identity.version = static_cast<uint32_t>(row.version);
  }
  std::ranges::stable_sort(message.copies, {}, [](const Copy& copy) { return copy.identity.made; });
  return message;
}

void add_external_row(Transaction& txn, const Copy& copy, uint64_t sequence) {
  txn.put(Table::external_copies, Key(copy.id.run, pack_place(copy.id), copy.identity.key),
          bytes_of(ExternalRow{copy.identity.key, copy.identity.version, sequence}));
}

void erase_external_rows(Transaction& txn, const MessageId& id, std::span<const uint64_t> sequences) {
  for (const ExternalRow& row : external_rows_of(txn, id)) {
    if (std::ranges::binary_search(sequences, row.sequence))
      txn.erase(Table::external_copies, Key(id.run, pack_place(id), row.key));
  }
}

}  // namespace safegate::store
