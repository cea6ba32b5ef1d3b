#pragma once

#include <memory>

#include "engine/store.h"
#include "shard/commit_batcher.h"

namespace safegate::shard {

// Takes the mutations of a scheduler's parts to its next commit. The Scheduler implements it; call it only on that
// shard's thread.
class MutationQueue {
 public:
  // Unless `may_hold`, no copy of the mutation stays in memory past the commit.
  virtual void enqueue(engine::Mutation&& mutation, CommitBatcher::OrderedLaneRelease release, bool may_hold) = 0;
  void enqueue(engine::Mutation&& mutation) { enqueue(std::move(mutation), {}, true); }

  void give_back(std::unique_ptr<Copy> copy, bool is_ordered) {
    if (is_ordered) copy->rank = copy->queue_time();
    enqueue({.copy = std::move(copy), .gives_back = true}, {}, false);
  }

 protected:
  ~MutationQueue() = default;
};

}  // namespace safegate::shard
