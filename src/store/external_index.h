#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/message_reader.h"
#include "message/message.h"
#include "store/transaction.h"

// The `external_copies` table, which leads from the id of an external message to the slots of its copies. Other ids
// contain the slot's number, and need no index. Call these on the thread that owns the transaction.
namespace safegate::store {

// The store that keeps external messages.
inline constexpr uint32_t kExternalCopyStore = 0;

// A row is stored as it lies in memory. It may outlast a damaged copy, whose slot is then empty.
struct ExternalRow {
  // The key and the version are those of the copy's ExternalIdentity.
  uint64_t key = 0;
  uint64_t version = 0;
  uint64_t sequence = 0;
};

// These put an id's store and sequence in one number, which is just the sequence if the id is external.
uint64_t pack_place(const MessageId& id);
MessageId unpack_place(uint64_t run, uint64_t place);

// Returns the identity of a new copy that has this place among the stored copies of its message.
ExternalIdentity identity_of_child(const ExternalIdentity& parent, uint64_t content_key, uint64_t place);

std::optional<ExternalRow> find_external_row(const Transaction& txn, const MessageId& id, uint64_t key);
std::vector<ExternalRow> external_rows_of(const Transaction& txn, const MessageId& id);
std::optional<Message> read_external_message(const Transaction& txn, const MessageId& id, engine::ReadDepth depth);

void add_external_row(Transaction& txn, const Copy& copy, uint64_t sequence);
// The sequences must be sorted.
void erase_external_rows(Transaction& txn, const MessageId& id, std::span<const uint64_t> sequences);

}  // namespace safegate::store
