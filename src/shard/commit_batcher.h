#pragma once

#include <algorithm>
#include <deque>
#include <memory>
#include <vector>

#include "base/timer_wheel.h"
#include "base/units.h"
#include "engine/metrics.h"
#include "engine/store.h"

namespace safegate::shard {

class Lane;

// A message that fans out counts once for each copy, since each is as much work to deliver.
inline size_t weight_of_accept(const engine::Mutation& accept) { return std::max<size_t>(accept.children.size(), 1); }

// Group commit: while one batch is on its way to the disk, the next one fills. A batch that is full does not
// wait for the disk, so large messages are read while others are written. A Scheduler owns it; call it only on
// that shard's thread.
class CommitBatcher {
 public:
  // A batch of this size is still in the cache when it is copied.
  static constexpr uint64_t kFullBatchBytes = 512 * kKiB;

  // The ordered lane and the rank to release once a mutation has a result, whether it was stored or not.
  struct OrderedLaneRelease {
    Lane* ordered_lane_left = nullptr;
    Instant rank_left;
  };

  // A batch, with a release for each of its mutations.
  struct BatchWithReleases {
    std::unique_ptr<engine::WriteBatch> batch = std::make_unique<engine::WriteBatch>();
    std::vector<OrderedLaneRelease> releases;
  };

  CommitBatcher(engine::Store& store, TimerWheel& timers, engine::ShardMetrics& metrics, uint64_t full_bytes);

  // Unless `is_awaited`, the commit waits a moment, so that a sender's message can share it instead of queueing behind
  // it.
  void add(engine::Mutation&& mutation, OrderedLaneRelease release, bool is_awaited, Instant now);
  void add(engine::ControlChange change);
  // Call this with a mutation that touches the lane.
  void keep_limits(const engine::LaneName& lane, const engine::StatedLimits& limits) {
    open_.batch->flow_limits.emplace_back(lane, limits);
  }
  // This makes a commit due, since no mutation may follow.
  void keep_limits_now(const Owner& flow, const engine::StatedLimits& limits) {
    keep_limits({.owner = flow}, limits);
    due_ = true;
  }
  void park(engine::WaitingLane lane, Instant now);

  bool is_full() const { return open_bytes_ >= full_bytes_; }
  bool can_commit() const {
    if (!due_ || retry_.armed()) return false;
    return !is_committing() || (is_full() && !cannot_write_ && unanswered_.size() < store_.max_batches());
  }
  void commit();

  // Returns the mutations that are settled. If the disk was full, those without a commit listener stay, to be tried
  // again.
  BatchWithReleases& finish_commit(std::unique_ptr<engine::WriteBatch> batch, Instant now);

  bool is_committing() const { return !unanswered_.empty(); }
  bool idle() const { return !is_committing() && open_.batch->empty(); }
  size_t open_mutations() const { return open_.batch->mutations.size(); }
  size_t accepts_next_answered() const { return unanswered_.empty() ? 0 : unanswered_.front().accepts; }
  size_t open_accepts() const { return open_accepts_; }
  bool cannot_write() const { return cannot_write_; }

 private:
  struct UnansweredBatch {
    std::vector<OrderedLaneRelease> releases;
    size_t accepts;
  };

  void keep_for_retry(Instant now);

  engine::Store& store_;
  TimerWheel& timers_;
  engine::ShardMetrics& metrics_;
  const uint64_t full_bytes_;
  BatchWithReleases open_;
  // The batches that the store has, oldest first.
  std::deque<UnansweredBatch> unanswered_;
  // The entries that were last settled, and the batch before those, which is reused for its capacity.
  BatchWithReleases closed_;
  std::unique_ptr<engine::WriteBatch> spare_;
  size_t open_accepts_ = 0;
  uint64_t open_bytes_ = 0;
  // How many mutations at the front of the open batch come from batches that were not written.
  size_t kept_ = 0;
  bool due_ = false;
  bool cannot_write_ = false;
  Timer linger_{[this] { due_ = true; }};
  Timer retry_{[] {}};
};

}  // namespace safegate::shard
