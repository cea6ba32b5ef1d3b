#pragma once

#include <future>
#include <optional>

#include "base/result.h"
#include "base/time.h"
#include "store/database.h"
#include "store/executor.h"

namespace safegate::store {

// Decides when a store's changes go to LMDB, and has that done off the committer's thread. The Writer owns it, and only
// the committer may call. It copes with a full disk, and throws StoreError on any other failure.
class Checkpointer {
 public:
  // The arguments must outlive this.
  Checkpointer(Database& database, const Executor& executor) : database_(database), executor_(executor) {}
  Checkpointer(const Checkpointer&) = delete;
  ~Checkpointer();

  // Call this after each commit, and at least once a second. It waits only if LMDB has fallen far behind.
  void keep_up(Instant now, bool is_urgent);
  // Returns once all changes are in LMDB, or the disk has refused them.
  void flush();

  bool was_refused() const { return was_refused_; }
  bool is_removing_segments() const { return !was_refused_ && (removes_segments_ || database_.retired_segments() > 0); }
  // Whether so many changes wait for room on the disk that no more messages should add to them.
  bool is_stuck() const;

 private:
  void start();
  void collect();

  Database& database_;
  const Executor& executor_;
  std::optional<Database::FrozenChanges> frozen_;
  std::future<TaskResult<Ok>> running_;
  bool removes_segments_ = false;
  bool was_refused_ = false;
  Instant started_;
};

}  // namespace safegate::store
