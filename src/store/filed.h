#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "message/copy.h"
#include "store/lmdb.h"

// The `filed` table, which leads from a cluster's ids to the slots of the copies that this node keeps.
namespace safegate::store {

// Stored as it lies in memory. A row may outlast a damaged copy, whose slot is then empty.
struct FiledCopy {
  // These two are its lineage's.
  uint64_t key = 0;
  uint64_t version = 0;
  uint64_t sequence = 0;
};

std::optional<FiledCopy> filed_like(const Transaction& txn, const Copy& copy);
std::vector<FiledCopy> filed_copies(const Transaction& txn, const MessageId& id);

void add_filed_row(Transaction& txn, const Copy& copy, uint64_t sequence);
void erase_filed_row(Transaction& txn, const MessageId& id, uint64_t key);

}  // namespace safegate::store
