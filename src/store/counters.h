#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"
#include "base/time.h"
#include "engine/message_reader.h"
#include "store/copy_groups.h"
#include "store/throughput.h"
#include "store/transaction.h"

namespace safegate::store {

// The fields are listed in the order in which they are stored.
inline constexpr uint64_t engine::ComponentTotals::*kComponentFields[] = {
    &engine::ComponentTotals::queued,       &engine::ComponentTotals::sent,
    &engine::ComponentTotals::errors,       &engine::ComponentTotals::failed_since_reset,
    &engine::ComponentTotals::sent_total,   &engine::ComponentTotals::failed_total,
    &engine::ComponentTotals::failed_queue, &engine::ComponentTotals::failed_archive,
    &engine::ComponentTotals::received};

inline constexpr uint64_t engine::SenderTotals::*kSenderFields[] = {
    &engine::SenderTotals::pending, &engine::SenderTotals::errors, &engine::SenderTotals::stored_bytes,
    &engine::SenderTotals::received};

inline constexpr std::string_view kLedgerKey = "ledger", kComponentPrefix = "component/";

struct ComponentRow {
  engine::ComponentTotals totals;
  bool stopped = false;
  // When `stopped` was last set. Stores may disagree on it, and the latest is right.
  Instant stopped_changed;
  bool changed = false;
  // The lasting counts as they were last saved, and the minute in which a save last raised them.
  ThroughputSample saved;
};

struct SenderRow {
  engine::SenderTotals totals;
  bool changed = false;
};

// A store's positions and counts, which every commit rewrites in the `meta` table. The WriterState owns the committer's
// instance, and a reader loads one of its own. An instance belongs to one thread.
class Counters {
 public:
  explicit Counters(const Transaction& txn);
  void save(Transaction& txn, ClockReading moment);
  // Returns the value of the row kLedgerKey.
  std::string ledger() const;

  // The caller may change the row, so the next save() writes it.
  ComponentRow& component(std::string_view name);
  const TextMap<ComponentRow>& components() const { return components_; }
  SenderRow& sender(const std::string& name);
  const TextMap<SenderRow>& senders() const { return senders_; }
  // Makes the next save() write every row.
  void touch_rows();
  // Sets to zero what follows from the stored copies, which the caller then counts again.
  void reset_derived_counts();

  // Each adds to the counts, or with -1 takes away.
  void count_message(const Slot& root, const CopyGroup& copy_group, int change);
  void count_history(const Slot& slot, int change);
  // `content` is the slot that has the content of the copy in `slot`.
  void count_for_sender(const std::string& name, const Slot& slot, const Slot& content, int change);
  uint64_t history_bytes() const { return plain_history_bytes + troubled_history_bytes; }

  uint64_t next_sequence = 1;
  uint64_t next_stamp = 1;
  // No copy below this is pending.
  uint64_t first_pending = 1;

  // These count messages, not copies.
  uint64_t pending = 0;
  uint64_t errors = 0;
  uint64_t finished = 0;
  uint64_t errors_expired = 0;
  // The stored row has a place for a count that is no longer kept.
  uint64_t unused = 0;

  // The size of the records of retired messages that met no failure, and of those that met one.
  uint64_t plain_history_bytes = 0;
  uint64_t troubled_history_bytes = 0;

  // Both clocks at the last save, from which the timeline resumes.
  ClockReading saved;

 private:
  TextMap<ComponentRow> components_;
  TextMap<SenderRow> senders_;
};

}  // namespace safegate::store
