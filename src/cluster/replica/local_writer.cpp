#include "cluster/replica/local_writer.h"

#include <algorithm>

#include "store/operation.h"

namespace safegate::cluster {
namespace {

constexpr Duration kRestWhileDiskIsFull = 100ms, kLongestCommit = 10s;
// A commit is one frame of the journal, which is made in memory.
constexpr uint64_t kRoomPerCommit = 8 * kMiB;
constexpr size_t kWritesPerCommit = 256;

class WriteOperation final : public store::LocalStoreOperation {
 public:
  explicit WriteOperation(const LocalWriter::Write& write) : write_(write) {}

  engine::CommitResult apply(store::WriteTransaction& write_txn, Copy& /*copy*/) const override {
    if (write_.work) write_.work(write_txn);
    return engine::CommitResult::stored;
  }

  uint64_t room() const override { return write_.room; }

 private:
  const LocalWriter::Write& write_;
};

}  // namespace

void LocalWriter::write(Write write) {
  waiting_.push_back(std::move(write));
  commit_soon();
}

void LocalWriter::write_next(Write write) {
  waiting_.push_front(std::move(write));
  commit_soon();
}

void LocalWriter::park(engine::WaitingLane lane) {
  parked_.push_back(std::move(lane));
  commit_soon();
}

const char* LocalWriter::trouble() const {
  if (is_failing_) return "This node's disk is full.";
  return context_.now() < hangs_at_ ? nullptr : "This node's disk has not finished a write for ten seconds.";
}

void LocalWriter::commit_soon() {
  if (!is_committing_ && !committing_soon_.armed()) context_.soon(committing_soon_);
}

void LocalWriter::commit() {
  if (is_idle() || is_committing_) return;
  for (uint64_t room = 0; !waiting_.empty() && room < kRoomPerCommit && committing_.size() < kWritesPerCommit;) {
    const Write& write = committing_.emplace_back(std::move(waiting_.front()));
    waiting_.pop_front();
    room += write.room;
    if (write.is_alone) break;
  }
  auto batch = std::make_unique<engine::WriteBatch>();
  batch->parked = std::exchange(parked_, {});
  for (const Write& write : committing_) {
    batch->mutations.push_back({.kind = engine::Mutation::Kind::custom,
                                .copy = std::make_unique<Copy>(Copy{.state = CopyState::finished}),
                                .operation = std::make_unique<WriteOperation>(write)});
  }
  is_committing_ = true;
  hangs_at_ = context_.now() + kLongestCommit;
  store_->commit(std::move(batch));
}

// A batch that the disk has refused may have been written in part, from its start.
void LocalWriter::on_committed(std::unique_ptr<engine::WriteBatch> batch) {
  hangs_at_ = kNever;
  std::vector<Write> writes = std::exchange(committing_, {});
  const auto stored = static_cast<size_t>(
      std::ranges::find(batch->mutations, engine::CommitResult::full, &engine::Mutation::commit_result) -
      batch->mutations.begin());
  for (; writes.size() > stored; writes.pop_back()) waiting_.push_front(std::move(writes.back()));
  is_failing_ = !batch->written;
  if (is_failing_) std::ranges::move(batch->parked, std::back_inserter(parked_));

  for (const Write& write : writes) {
    if (write.done) write.done();
  }
  const Instant first_parked = is_failing_ ? kNever : batch->first_parked;
  if (observer_ != nullptr && (!batch->woken.empty() || first_parked != kNever))
    observer_->on_lanes(std::move(batch->woken), first_parked);
  is_committing_ = false;
  is_failing_ ? context_.timers.set(committing_soon_, context_.now() + kRestWhileDiskIsFull) : commit();
}

}  // namespace safegate::cluster
