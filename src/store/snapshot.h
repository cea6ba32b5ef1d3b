#pragma once

#include <memory>
#include <optional>

#include "engine/message_reader.h"
#include "store/slots.h"
#include "store/transaction.h"

namespace safegate::store {

// Reads copies and messages through one transaction. It is a local of the thread that
// owns the transaction. Damage is never an error here: it gives a copy that is marked as damaged.
class Snapshot {
 public:
  explicit Snapshot(const Transaction& txn) : txn_(txn) {}

  // Reads a copy without any content.
  Copy state(uint64_t sequence, const Slot& slot);
  Copy copy(uint64_t sequence, const Slot& slot, engine::ReadDepth depth);
  // Reads the content that the copy's handle names.
  void add_content(Copy& copy, engine::ReadDepth depth);
  // Returns nothing unless `root` is a message's first copy.
  std::optional<Message> message(uint64_t root, engine::ReadDepth depth);

 private:
  const Transaction& txn_;
  std::string unsealed_;
};

}  // namespace safegate::store
