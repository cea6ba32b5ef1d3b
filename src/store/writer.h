#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/store.h"
#include "store/checkpointer.h"
#include "store/compactor.h"
#include "store/space_allocator.h"
#include "store/write_transaction.h"

namespace safegate::store {

// A copy that a fetch has chosen, and that is yet to be read.
struct CopyRef {
  uint64_t sequence;
  uint16_t version;
};

// Makes every change to one store. The local store owns it, and only its committer may call, since the calls block on
// the disk. It copes with a full disk, and throws StoreError on any other failure.
class Writer {
 public:
  // The stores that had all dedup keys before more were added, and the time until which one of those keys is taken.
  struct FormerStores {
    std::vector<const Database*> stores;
    Instant until;
  };

  // The references must outlive the writer.
  Writer(Database& database, SpaceAllocator& space, const Clock& clock, uint64_t run, Executor executor,
         FormerStores former = {});

  // Call this before any commit, if the store must stay in step with others. See WriterState::is_replica.
  void become_replica() { writer_state_.become_replica(); }

  void commit(engine::WriteBatch& batch);
  // Commits one or more consecutive batches as if they were one.
  void commit_together(std::span<const std::unique_ptr<engine::WriteBatch>> batches);

  // Reclaims a piece of what is due, and returns whether more is. Call it about once a second, and between commits
  // while there is more.
  bool maintain();
  bool has_maintenance_left() const { return maintenance_left_ || (!was_refused_ && compactor_.has_work()); }
  // Call this when the executor has ended a task.
  void keep_up();
  // Finishes what other threads have begun, and leaves nothing for the next start to replay.
  void close();

  // Chooses and holds the copies for a fetch, and sets its `next`.
  std::vector<CopyRef> plan_fetch(engine::Fetch& fetch);
  void wake(engine::Wakeup& wakeup) { writer_state_.queue.wake(Transaction(database_), wakeup); }
  // Call this once, before any commit or fetch.
  std::vector<engine::WaitingLane> waiting_at_start() {
    return writer_state_.queue.waiting_at_start(Transaction(database_));
  }

 private:
  bool write(engine::WriteBatch& batch, std::span<engine::Mutation> mutations, bool is_last_part, uint64_t room);
  bool claim_quota(const engine::Mutation& mutation);
  std::optional<engine::CommitResult> commit_result_on_repeat(WriteTransaction& write_txn, engine::Mutation& mutation);
  bool write_in_parts(engine::WriteBatch& batch);
  uint64_t claim_room(uint64_t wanted);
  bool give_way();
  bool transact(const std::function<bool(WriteTransaction&, const Retention&)>& work);
  void report_usage();

  Database& database_;
  SpaceAllocator& space_;
  const Clock& clock_;
  const uint64_t run_;
  const Executor executor_;
  const FormerStores former_;
  WriterState writer_state_;
  Checkpointer checkpointer_{database_, executor_};
  Compactor compactor_{database_, executor_};
  // The lanes that transactions have woken, until a batch tells of them.
  std::vector<engine::WaitingLane> woken_;
  bool was_batch_written_ = true;
  const engine::CommitListener* refused_sender_ = nullptr;
  bool maintenance_left_ = false;
  // The disk refused the last transaction.
  bool was_refused_ = false;
  bool is_squeezed_ = false;
};

// Fills a fetch with the copies that were picked for it, leaving out any that has changed since. Any thread may call.
void read_copies(const Database& database, const std::vector<CopyRef>& refs, engine::Fetch& fetch);

}  // namespace safegate::store
