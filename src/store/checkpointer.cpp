#include "store/checkpointer.h"

#include "base/units.h"

namespace safegate::store {
namespace {

// These bound the memory that changes take, and what a start has to replay.
constexpr Duration kCheckpointPeriod = 500ms;
constexpr uint64_t kCheckpointBytes = 4 * kMiB, kMostUnsavedBytes = 16 * kMiB;

}  // namespace

Checkpointer::~Checkpointer() {
  if (running_.valid()) running_.wait();
}

bool Checkpointer::is_stuck() const { return was_refused_ && database_.unsaved_bytes() > kMostUnsavedBytes; }

void Checkpointer::keep_up(Instant now, bool is_urgent) {
  if (has_ended(running_) || (running_.valid() && database_.unsaved_bytes() > kMostUnsavedBytes)) collect();
  if (running_.valid()) return;
  const bool has_retired = database_.retired_segments() > 0;
  if (!frozen_ && !has_retired && !database_.has_unfrozen_changes()) return;
  const bool cannot_wait = database_.unsaved_bytes() > kCheckpointBytes || (has_retired && is_urgent);
  if (now < started_ + kCheckpointPeriod && (was_refused_ || !cannot_wait)) return;
  started_ = now;
  start();
}

void Checkpointer::flush() {
  if (running_.valid()) collect();
  while (frozen_ || database_.has_unfrozen_changes() || database_.retired_segments() > 0) {
    start();
    collect();
    if (was_refused_) return;
  }
}

void Checkpointer::start() {
  if (!frozen_) frozen_ = database_.freeze();
  removes_segments_ = !frozen_->retired.empty();
  running_ = run_on(executor_, [this] {
    database_.write_checkpoint(*frozen_);
    return Ok{};
  });
}

void Checkpointer::collect() {
  try {
    running_.get().take();
    was_refused_ = removes_segments_ = false;
    database_.thaw();
    frozen_.reset();
  } catch (const StoreError& error) {
    // LMDB writes its root last, so a transaction that ran out of room before that has changed nothing. If it was the
    // root that failed, LMDB refuses the next transaction.
    if (!error.is_lack_of_room()) throw;
    was_refused_ = true;
  }
}

}  // namespace safegate::store
