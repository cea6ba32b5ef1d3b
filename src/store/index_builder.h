#pragma once

#include <cstdint>
#include <optional>

#include "store/location.h"
#include "store/write_transaction.h"

namespace safegate::store {

// Writes a store's index anew at the location's draft_path(), from its copies and the few rows that do not follow from
// those. It is a local of the main thread. Its calls throw StoreError.
class IndexBuilder {
 public:
  IndexBuilder(const StoreLocation& location, Segments segments, const Checkpoint& end);

  // Call these in this order. A later row replaces an earlier one.
  void put_row(Table table, const Row& row);
  // Copies come in rising order. The slot has its records, and what a StateLabel has.
  void add_copy(uint64_t sequence, Slot slot, uint64_t ordinal);
  // The next sequence and stamp become at least these. If the segments have dead bytes, they are marked so.
  // Returns the number of messages that are pending or in the Error Queue.
  uint64_t finish(uint64_t next_sequence, uint64_t next_stamp, bool has_dead_bytes);

  // It shows the rows so far, and lasts until the next call of another method.
  const Transaction& txn() const { return *txn_; }
  bool has_copy(uint64_t sequence) { return slots_->get(sequence).exists(); }

 private:
  WriterState& state();
  // Writes what has been gathered once there is much of it.
  void step();
  void flush();
  void add_document(uint64_t sequence);
  void finish_message(uint64_t root);
  void release_first_in_order_queues();

  std::optional<Database> database_;
  std::optional<Transaction> txn_;
  std::optional<SlotCache> slots_;
  std::optional<WriterState> state_;
  // The lanes of these are not parked, since a start must know all their ranks at once.
  std::set<std::string> ordered_outputs_;
  size_t steps_ = 0;
};

}  // namespace safegate::store
