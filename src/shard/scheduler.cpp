#include "shard/scheduler.h"

#include "engine/decisions.h"
#include "message/message.h"
#include "message/split.h"

namespace safegate::shard {
namespace {

using engine::CommitResult;
using engine::Mutation;

// At a stop, senders that wait are given this long for the attempts in flight to end.
constexpr Duration kLongestWaitAtStop = 2s;

void erase_one(std::multiset<Instant>& ranks, Instant rank) {
  if (const auto found = ranks.find(rank); found != ranks.end()) ranks.erase(found);
}

}  // namespace

Scheduler::Scheduler(Dependencies deps, engine::Store& store, std::shared_ptr<const OpenOutputs> routes)
    : deps_(deps),
      store_(store),
      now_(deps.clock.read().instant),
      batcher_(store, deps.timers, deps.metrics, deps.full_batch_bytes),
      lanes_({store, batcher_, deps.timers, deps.budget, deps.shared_limits,
              deps.shared_limits.add_waker(deps.notifier, store.is_on_disk())},
             std::move(routes)),
      fetcher_(store, deps.timers, deps.budget, lanes_),
      calls_({deps.clock, deps.timers, deps.shared_limits, deps.shared_limits.add_waker(deps.notifier), deps.metrics,
              *this}),
      attempts_({deps.clock, now_, store, deps.budget, deps.metrics, commit_policy_, lanes_, fetcher_, *this, calls_}),
      dispatcher_(
          {deps.clock, deps.timers, deps.budget, batcher_, commit_policy_, lanes_, fetcher_, attempts_, *this}) {
  for (const engine::WaitingLane& waiting : store.waiting_at_start()) lanes_.expect_stored(waiting, now_);
}

void Scheduler::configure(std::shared_ptr<const OpenOutputs> routes) {
  lanes_.configure(std::move(routes));
  // The copies in memory go back to the store, so that the next fetch checks them against the new graph.
  lanes_.for_each([this](Lane& lane) {
    dispatcher_.give_back(lane);
    lane.pause = {};
    lane.must_recheck_stored = true;
    lanes_.make_ready(lane);
  });
}

void Scheduler::wind_down() {
  dispatcher_.wind_down();
  calls_.wind_down();
  store_.wind_down();
  if (!waiting_senders_.empty()) deps_.timers.set(ending_waits_, deps_.clock.read().instant + kLongestWaitAtStop);
}

void Scheduler::accept(std::shared_ptr<Content> content, engine::EnqueueOptions enqueue_options,
                       engine::CommitListener& commit_listener, uint64_t request_id) {
  const ClockReading now = deps_.clock.read();
  now_ = now.instant;
  content->arrival.time = now.wall;
  const uint32_t part = enqueue_options.part, parts = enqueue_options.parts;
  Mutation mutation = engine::admit(graph(), std::move(content), std::move(enqueue_options), now,
                                    part == 0 ? Properties() : part_properties(part, parts));
  mutation.joins_next = part < parts;
  mutation.commit_listener = &commit_listener;
  mutation.request_id = request_id;
  commit_policy_.on_accepted();
  enqueue(std::move(mutation));
  if (batcher_.is_full() && part == parts) commit_if_ready();
}

void Scheduler::submit(Mutation mutation) {
  now_ = deps_.clock.read().instant;
  enqueue(std::move(mutation));
}

void Scheduler::enqueue(Mutation&& mutation, CommitBatcher::OrderedLaneRelease release, bool may_hold) {
  bool is_awaited = mutation.commit_listener != nullptr || mutation.answer ||
                    mutation.counted_as != engine::CountedAs::sent || release.ordered_lane_left != nullptr ||
                    !mutation.copy->order_key.empty();
  mutation.each_copy([&](std::unique_ptr<Copy>& copy) {
    copy->held = false;
    if (copy->state != CopyState::pending) return;
    is_awaited = true;
    Lane& lane = lanes_.named(*copy, now_);
    ++lane.pins;
    if (mutation.kind == Mutation::Kind::accept && lane.limits.learn_from(*copy))
      deps_.shared_limits.announce_limits(copy->owner, {copy->flow_limits, copy->content->arrival.time},
                                          *lane.waker.scheduler);
    lanes_.keep_limits(lane);
    if (lane.is_ordered()) {
      // A delayed copy is ranked by the end of its delay, unless others with its key could then overtake it.
      const Instant earliest = copy->order_key.empty() ? copy->due : now_;
      copy->has_new_rank = copy->rank == kNever;
      if (copy->has_new_rank) copy->rank = std::max(lane.order->participant.draw_rank(now_), earliest);
      lane.order->arriving.insert(copy->rank);
      lane.publish_lowest_rank();
    } else if (copy->due <= now_ && may_hold && !mutation.by_operator) {
      copy->held = lane.try_reserve_memory(footprint(*copy), now_);
    }
  });
  // A copy that has ended may wait for a full disk, and need not keep its body meanwhile.
  if (mutation.kind == Mutation::Kind::advance && mutation.children.empty() && !mutation.copy->held &&
      !mutation.by_operator) {
    mutation.copy->content.reset();
  }
  batcher_.add(std::move(mutation), release, is_awaited, now_);
}

void Scheduler::on_committed(std::unique_ptr<engine::WriteBatch> batch) {
  const bool written = batch->written;
  const bool was_blocked = batcher_.cannot_write();
  CommitBatcher::BatchWithReleases& settled = batcher_.finish_commit(std::move(batch), now_);
  size_t accepts = 0;
  OperatorVersions by_operators;
  for (size_t i = 0; i < settled.releases.size(); ++i) {
    Mutation& mutation = settled.batch->mutations[i];
    if (i + 2 < settled.releases.size()) prefetch(settled.batch->mutations[i + 2].copy.get());
    if (i + 1 < settled.releases.size()) prefetch(settled.batch->mutations[i + 1].copy->content.get());
    const bool stored = mutation.commit_result == CommitResult::stored;
    if (stored && !waiting_senders_.empty()) waiting_senders_.on_stored(mutation);
    if (mutation.commit_listener != nullptr) report_commit(mutation);
    if (mutation.kind == Mutation::Kind::accept) accepts += weight_of_accept(mutation);
    if (stored && mutation.by_operator) by_operators[mutation.copy->handle.sequence] = mutation.copy->handle.version;
    if (mutation.moves_copies())
      mutation.each_copy([&](std::unique_ptr<Copy>& copy) { place_committed_copy(copy, stored); });
    if (Lane* left = settled.releases[i].ordered_lane_left) {
      erase_one(left->order->leaving, settled.releases[i].rank_left);
      --left->pins;
      lanes_.make_ready(*left);
    }
  }
  for (const engine::ControlChange& change : settled.batch->control_changes) {
    if (written && change.stops_or_starts()) {
      deps_.shared_limits.set_stopped(change.component, change.kind == engine::ControlChange::Kind::stop);
    }
    change.commit_listener->on_commit_result(change.request_id, written ? CommitResult::stored : CommitResult::full,
                                             {});
  }
  lanes_.on_committed(*settled.batch, now_);
  settled.batch->mutations.clear();
  if (!by_operators.empty()) supersede(std::move(by_operators));
  fetcher_.on_committed(accepts, now_);
  commit_policy_.on_committed(accepts);
  if (was_blocked && written) dispatcher_.on_disk_writable();
}

void Scheduler::report_commit(const Mutation& mutation) {
  if (mutation.kind == Mutation::Kind::accept) {
    std::unique_ptr<tracing::OpenSpan> span;
    if (const auto& tracer = lanes_.routes()->tracer) span = tracer->begin_intake(graph(), mutation);
    if (mutation.commit_result == CommitResult::stored && waiting_senders_.begin_wait(mutation, span)) return;
    if (span) span->end_intake();
  }
  mutation.commit_listener->on_commit_result(mutation.request_id, mutation.commit_result, mutation.copy->id);
}

void Scheduler::place_committed_copy(std::unique_ptr<Copy>& copy, bool stored) {
  if (stored && has_just_entered_error_queue(*copy)) deps_.shared_limits.outages().in_error_queue(*copy);
  if (copy->state != CopyState::pending) return;
  Lane& lane = lanes_.named(*copy, now_);
  --lane.pins;
  lanes_.make_ready(lane);
  if (lane.order) erase_one(lane.order->arriving, copy->rank);
  if (copy->queue_time() < lane.pause.rank) lane.pause = {};
  if (copy->held) lane.queue.expect(footprint(*copy), -1);
  if (!stored || copy->handle.awaits_predecessor) return;
  if (copy->held) {
    lane.queue.push(std::move(copy), lane.is_ordered());
  } else {
    lane.queue.expect_stored(copy->queue_time());
  }
}

void Scheduler::supersede(OperatorVersions versions) {
  const auto shared = std::make_shared<const OperatorVersions>(std::move(versions));
  lanes_.for_each([&](Lane& lane) {
    const size_t before = lane.queue.size();
    lane.queue.supersede(shared);
    // The copy whose retry the lane paused for may have been hurried or cancelled.
    const bool was_paused = std::exchange(lane.pause.until, {}) > now_;
    lane.must_recheck_stored |= lane.is_ordered();
    if (lane.queue.size() != before || was_paused || lane.is_ordered()) lanes_.make_ready(lane);
  });
  attempts_.supersede(*shared);
}

void Scheduler::on_fetched(std::unique_ptr<engine::Fetch> fetch) {
  Lane& lane = lanes_.named(fetch->lane, now_);
  // A fetch that left its first copy for its size has checked nothing.
  lane.must_recheck_stored &= fetch->copies.empty() && fetch->next_bytes != 0;
  for (std::unique_ptr<Copy>& copy : fetch->copies) {
    lane.limits.learn_from(*copy);
    if (!engine::can_be_sent(graph(), *copy)) {
      lane.must_recheck_stored = true;
      enqueue(engine::reroute_unsendable(graph(), std::move(copy), deps_.clock.read()));
    } else if (!lane.is_ordered() && copy->due > now_) {
      // The copy was fetched early because its output was ordered or missing before a reload, and would hold up those
      // behind it.
      copy->rank = kNever;
      enqueue({.copy = std::move(copy)});
    } else {
      lane.queue.push(std::move(copy), lane.is_ordered());
    }
  }
  lane.queue.end_fetch(*fetch);
  fetcher_.on_fetched(*fetch);
  lanes_.make_ready(lane);
}

void Scheduler::on_external_commit(engine::WriteBatch& batch) {
  OperatorVersions by_operators;
  for (const Mutation& mutation : batch.mutations) {
    if (!waiting_senders_.empty()) waiting_senders_.on_stored(mutation);
    if (mutation.by_operator) by_operators[mutation.copy->handle.sequence] = mutation.copy->handle.version;
  }
  for (const engine::ControlChange& change : batch.control_changes)
    deps_.shared_limits.set_stopped(change.component, change.kind == engine::ControlChange::Kind::stop);
  lanes_.on_committed(batch, now_);
  if (!by_operators.empty()) supersede(std::move(by_operators));
}

void Scheduler::withdraw(const engine::LaneName& name, const std::function<bool(const Copy&)>& is_taken) {
  Lane& lane = lanes_.named(name, now_);
  lane.queue.erase_if(is_taken);
  lanes_.make_ready(lane);
}

void Scheduler::on_recalled() {
  lanes_.for_each([this](Lane& lane) {
    dispatcher_.give_back(lane);
    lanes_.make_ready(lane);
  });
}

bool Scheduler::turn() {
  now_ = deps_.clock.read().instant;
  const bool is_store_put_off = poll_store();
  if (commit_policy_.should_keep_batching(batcher_.is_committing(), batcher_.open_accepts())) return true;
  commit_if_ready();

  calls_.turn();
  const bool has_lanes_left = dispatcher_.turn(now_);
  if (!dispatcher_.is_winding_down()) {
    fetcher_.fetch_due(now_);
    lanes_.wake_parked(fetcher_.unproven(), now_);
  } else if (!waiting_senders_.empty() && (at_rest() || !ending_waits_.armed())) {
    deps_.timers.set(ending_waits_, now_);
  }

  commit_if_ready();
  commit_policy_.end_turn();
  return is_store_put_off || has_lanes_left || batcher_.can_commit() || needs_turn();
}

void Scheduler::commit_if_ready() {
  if (batcher_.can_commit()) batcher_.commit();
}

// Returns whether answers have been put off until the next loop iteration.
bool Scheduler::poll_store() {
  const std::optional<Instant> held_until =
      commit_policy_.should_defer_store_poll()
          ? now_
          : commit_policy_.holds_intake_back(batcher_.accepts_next_answered(), now_);
  store_.poll(*this, !held_until);
  if (held_until > now_) deps_.timers.set(intake_hold_, *held_until);
  return held_until == now_;
}

}  // namespace safegate::shard
