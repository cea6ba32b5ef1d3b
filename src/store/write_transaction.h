#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/store.h"
#include "store/bookmark.h"
#include "store/copy_groups.h"
#include "store/counters.h"
#include "store/dedup.h"
#include "store/due_queue.h"
#include "store/failure_index.h"
#include "store/health_rows.h"
#include "store/history.h"
#include "store/lists.h"
#include "store/order_queues.h"
#include "store/segment_usage.h"
#include "store/slots.h"
#include "store/tombstones.h"

namespace safegate::store {

// What a store keeps in memory from one commit to the next. The Writer owns it, and only the committer may use it.
struct WriterState {
  explicit WriterState(const Transaction& txn)
      : counters(txn), usage(txn), queue(txn), health(txn), lists(txn), has_bookmark(store::has_bookmark(txn)) {}

  void become_replica() {
    is_replica = true;
    dedup.horizon = {};
  }

  // Reloads the state after a failed commit.
  void restore(const Transaction& txn) {
    counters = Counters(txn);
    usage = SegmentUsage(txn);
    queue.aborted();
    health = HealthRows(txn);
    lists.restore(txn);
    dedup = {};
    history = {};
    tombstones = {};
    has_noted_run = false;
    has_bookmark = store::has_bookmark(txn);
    if (is_replica) become_replica();
  }

  Counters counters;
  SegmentUsage usage;
  DueQueue queue;
  HealthRows health;
  ListIndex lists;
  DedupIndex dedup;
  History history;
  Tombstones tombstones;
  bool has_noted_run = false;
  // A replica must give the same results as others that apply the same operations. So only operations expire its
  // errors, and move the horizon of its dedup keys.
  bool is_replica = false;
  bool has_bookmark = false;
  // Where rewrite_pauses() is to go on.
  std::string next_pause;
  // Where expiry is to go on in each group of the Error Queue whose senders' lockers keep errors for different times.
  std::map<std::pair<std::string, Cause>, FailureEntry> next_errors;
};

// One write transaction, which keeps the slots, records, queues and counts consistent with each other. It is a local
// of the Writer, on the committer's thread. If anything throws, the WriterState must be restored.
class WriteTransaction {
 public:
  // Database::begin_commit() must come first.
  WriteTransaction(Database& database, WriterState& writer_state, ClockReading now, uint64_t run);

  engine::CommitResult apply(engine::Mutation& mutation);
  void apply(const engine::ControlChange& change);
  // Call this before apply(). It returns when the lane is due.
  Instant park(const engine::LaneName& lane) { return writer_state_.queue.park(txn_, lane); }
  // Once the transaction is on disk, the copies of the mutations get their ids and storage handles. It returns what
  // belongs in WriteBatch::woken.
  std::vector<engine::WaitingLane> commit();

  // The rest is for expiry, the Compactor and Operations.
  Transaction& txn() { return txn_; }
  WriterState& writer_state() { return writer_state_; }
  ClockReading now() const { return now_; }
  uint64_t bytes_appended() const { return records_.bytes().size(); }
  const Slot& slot(uint64_t sequence) { return slots_.get(sequence); }
  // Lets txn() see the slots as they are now. References to slots do not outlast it.
  void flush_slots() { slots_.flush(); }
  // Makes the commit store the counters, which the caller has changed.
  void touch_counters() { changed_ = true; }

  struct ExternalPlacement {
    // The root of the pending or failed message that the copies join, or zero if they are a message of their own.
    uint64_t root = 0;
    bool is_counted_elsewhere = false;
    // For each copy, its ordinal in its order queue. With none, or with zero, the copy goes last.
    std::span<const uint64_t> ordinals;
  };
  // Stores the mutation's copies as they are. They must have their ids and identities, and no rows in the external
  // index.
  void add_external_copies(engine::Mutation& mutation, const ExternalPlacement& placement);
  // Stores a document in a slot of its own, and returns its sequence. erase_message() erases it.
  uint64_t add_document(std::shared_ptr<const Content> content);
  // Discards a copy that is in the Error Queue.
  void expire_error(uint64_t sequence);
  void erase_message(uint64_t root);
  // Points a slot at another record of the same kind.
  void move_record(uint64_t sequence, RecordKind kind, Extent to);
  // Gives a copy an empty record, which reads as damaged, in place of one that cannot be found.
  void replace_lost_record(uint64_t sequence, RecordKind kind);
  // The segments must be unused, and closed.
  void retire_segments(const std::vector<uint32_t>& numbers);
  Copy read_state(uint64_t sequence);

 private:
  struct StoredCopy {
    Copy* copy;
    uint64_t root;
    StorageHandle handle;
  };

  engine::CommitResult apply_count_or_custom(engine::Mutation& mutation);
  void store(engine::Mutation& mutation, uint64_t root, uint64_t sequence, CopyGroup& copy_group);
  // Unless `is_sound`, the record reads as damaged.
  void store_content(const Copy& copy, uint64_t sequence, uint64_t run, bool is_sound = true);
  void enter(Copy& copy, uint64_t sequence, uint64_t run, CopyGroup& copy_group, uint64_t ordinal = 0);
  void leave(uint64_t sequence, CopyGroup& copy_group);
  void unindex(uint64_t sequence, const Slot& slot);
  void count_for_sender(const std::string& sender, uint64_t sequence, const Slot& slot, int change) {
    if (!sender.empty())
      writer_state_.counters.count_for_sender(sender, slot, slots_.get(slot.content_owner(sequence)), change);
  }
  void index_damaged_anew();
  // Returns the copy's ordinal, which is a new one unless `wanted` is set.
  uint64_t enqueue_in_order(const Copy& copy, uint64_t sequence, Slot& slot, uint64_t wanted);
  void release_vacant_position();
  void set_retired(uint64_t root, const CopyGroup& copy_group, bool retired);
  void count_message(uint64_t root, const CopyGroup& copy_group, int change) {
    writer_state_.counters.count_message(slots_.get(root), copy_group, change);
  }
  void count(const engine::Mutation& mutation);
  Extent append(RecordKind kind, uint64_t sequence, std::string_view head, std::string_view body = {});
  void advance_first_pending();

  Database& database_;
  Transaction txn_{database_};
  WriterState& writer_state_;
  SlotCache slots_{txn_};
  RecordBuffer& records_;
  ClockReading now_;
  uint64_t run_;
  bool changed_ = false;
  std::string bytes_;
  std::vector<StoredCopy> stored_;
  // The order position of the copy whose mutation is being applied. A retry, or the copy that an edit makes, takes it
  // again.
  std::optional<OrderPosition> vacant_position_;
  DamagedCopies damaged_;
  std::vector<uint32_t> retired_;
};

}  // namespace safegate::store
