#include "shard/commit_batcher.h"

namespace safegate::shard {
namespace {

constexpr Duration kLinger = 2ms, kFullDiskRetry = 100ms;

}  // namespace

CommitBatcher::CommitBatcher(engine::Store& store, TimerWheel& timers, engine::ShardMetrics& metrics,
                             uint64_t full_bytes)
    : store_(store), timers_(timers), metrics_(metrics), full_bytes_(full_bytes) {}

void CommitBatcher::add(engine::Mutation&& mutation, OrderedLaneRelease release, bool is_awaited, Instant now) {
  if (mutation.kind == engine::Mutation::Kind::accept) {
    open_accepts_ += weight_of_accept(mutation);
    open_bytes_ += mutation.copy->content->size();
  }
  open_.batch->mutations.push_back(std::move(mutation));
  open_.releases.push_back(release);
  due_ |= is_awaited;
  if (!due_ && !linger_.armed()) timers_.set(linger_, now + kLinger);
}

void CommitBatcher::add(engine::ControlChange change) {
  open_.batch->control_changes.push_back(std::move(change));
  due_ = true;
}

void CommitBatcher::park(engine::WaitingLane lane, Instant now) {
  open_.batch->parked.push_back(std::move(lane));
  if (!due_ && !linger_.armed()) timers_.set(linger_, now + kLinger);
}

void CommitBatcher::commit() {
  BatchWithReleases batch = std::exchange(open_, {std::move(spare_)});
  if (!open_.batch) open_.batch = std::make_unique<engine::WriteBatch>();
  open_.releases.reserve(batch.releases.size());
  batch.batch->follows_unanswered = is_committing();
  unanswered_.push_back({std::move(batch.releases), open_accepts_});
  open_accepts_ = open_bytes_ = kept_ = 0;
  due_ = false;
  linger_.cancel();
  store_.commit(std::move(batch.batch));
}

CommitBatcher::BatchWithReleases& CommitBatcher::finish_commit(std::unique_ptr<engine::WriteBatch> batch, Instant now) {
  cannot_write_ = !batch->written;
  spare_ = std::exchange(closed_.batch, std::move(batch));
  spare_->mutations.clear();
  spare_->control_changes.clear();
  spare_->parked.clear();
  spare_->flow_limits.clear();
  closed_.releases = std::move(unanswered_.front().releases);
  unanswered_.pop_front();
  if (cannot_write_) {
    metrics_.failed_commits.add();
    keep_for_retry(now);
  } else {
    metrics_.commit_mutations.record(closed_.batch->mutations.size());
    metrics_.commit_microseconds.record(closed_.batch->took.count());
  }
  return closed_;
}

void CommitBatcher::keep_for_retry(Instant now) {
  BatchWithReleases kept;
  BatchWithReleases settled;
  const auto move_mutation = [](BatchWithReleases& from, size_t index, BatchWithReleases& to) {
    to.batch->mutations.push_back(std::move(from.batch->mutations[index]));
    to.releases.push_back(from.releases[index]);
  };
  for (size_t i = 0; i < kept_; ++i) move_mutation(open_, i, kept);
  for (size_t i = 0; i < closed_.releases.size(); ++i) {
    const engine::Mutation& mutation = closed_.batch->mutations[i];
    move_mutation(
        closed_, i,
        mutation.commit_result == engine::CommitResult::full && mutation.commit_listener == nullptr ? kept : settled);
  }
  for (size_t i = std::exchange(kept_, kept.releases.size()); i < open_.releases.size(); ++i)
    move_mutation(open_, i, kept);
  kept.batch->control_changes = std::move(open_.batch->control_changes);
  kept.batch->flow_limits = std::move(closed_.batch->flow_limits);
  std::ranges::move(open_.batch->flow_limits, std::back_inserter(kept.batch->flow_limits));
  kept.batch->parked = std::move(open_.batch->parked);
  settled.batch->control_changes = std::move(closed_.batch->control_changes);
  settled.batch->parked = std::move(closed_.batch->parked);
  settled.batch->woken = std::move(closed_.batch->woken);
  open_ = std::move(kept);
  closed_ = std::move(settled);
  due_ = !open_.batch->empty();
  timers_.set(retry_, now + kFullDiskRetry);
}

}  // namespace safegate::shard
