#include "shard/running_attempts.h"

#include "base/log.h"
#include "engine/decisions.h"

namespace safegate::shard {
namespace {

using engine::Outcome;

constexpr Duration kPauseWhenPostponed = 50ms, kPauseWhenDropped = 1s;
constexpr Duration kLongestDropped = 30s;

// An attempt that was dropped for others' sake uses no retry. But a receiver that never reads would then be tried for
// ever, so after a while its drops count as the timeouts that they stand in for.
void judge_drop(Lane& lane, Outcome& outcome, Instant now) {
  if (outcome.kind != Outcome::Kind::postponed) {
    lane.dropped_since = kNever;
  } else if (outcome.timed_out) {
    lane.dropped_since = std::min(lane.dropped_since, now);
    if (now >= lane.dropped_since + kLongestDropped) outcome.kind = Outcome::Kind::connection_error;
  }
}

}  // namespace

struct RunningAttempts::Attempt final : engine::Attempt {
  explicit Attempt(RunningAttempts& attempts) : owner(attempts) {}

  const Copy& copy() const override { return *owned_copy; }
  void finish(Outcome&& outcome) override { owner.finish(*this, std::move(outcome)); }
  void release_body() override { owner.release_body(*this); }
  engine::AttemptTrace* trace() override { return span ? span->attempt_trace() : nullptr; }
  void call(engine::Attempt& request) override { owner.deps_.calls.start(*routes, *owned_copy, span.get(), request); }

  RunningAttempts& owner;
  std::unique_ptr<Copy> owned_copy;
  Lane* lane = nullptr;
  std::shared_ptr<const OpenOutputs> routes;
  LaneLimits::Grant grant{};
  SendBudget::Charge charge;
  std::unique_ptr<tracing::OpenSpan> span;
  bool is_in_order = false;
  bool is_superseded = false;
  // Only the store has the body now, so neither the copy nor any that is made from it may be sent from memory.
  bool lacks_body = false;
};

RunningAttempts::RunningAttempts(Dependencies deps) : deps_(deps) {}
RunningAttempts::~RunningAttempts() = default;

void RunningAttempts::try_start(Lane& lane, Instant now) {
  const std::optional<LaneLimits::Grant> grant = lane.limits.start_attempt(now);
  if (!grant) return;
  if (grant->is_probe() && !lane.is_ordered()) lane.queue.choose_probe(now);

  if (spare_.empty()) spare_.push_back(all_.emplace_back(std::make_unique<Attempt>(*this)).get());
  Attempt& attempt = *spare_.back();
  spare_.pop_back();
  attempt.charge = lane.next_charge();
  attempt.owned_copy = lane.queue.pop();
  attempt.lane = &lane;
  attempt.routes = deps_.lanes.routes();
  attempt.grant = *grant;
  attempt.is_in_order = lane.is_ordered();
  attempt.is_superseded = attempt.lacks_body = false;
  if (attempt.is_in_order) lane.order->leaving.insert(attempt.owned_copy->queue_time());

  lane.window.on_start();
  lane.is_stalled = lane.has_sought_probe = false;
  lane.last_progress = now;
  deps_.budget.count(lane.window.in_flight, attempt.charge, 1);
  deps_.metrics.in_flight.set(deps_.budget.in_flight().count);
  if (const auto& tracer = attempt.routes->tracer)
    attempt.span = tracer->begin_attempt(*attempt.routes->graph, *attempt.owned_copy);
  lane.output()->send(attempt);
}

void RunningAttempts::supersede(const OperatorVersions& versions) {
  for (const auto& attempt : all_)
    attempt->is_superseded |= attempt->owned_copy && is_superseded(*attempt->owned_copy, versions);
}

void RunningAttempts::release_body(Attempt& attempt) {
  if (std::exchange(attempt.lacks_body, true)) return;
  std::shared_ptr<const Content>& content = attempt.owned_copy->content;
  content = std::make_shared<Content>(
      Content{content->arrival, content->method, content->path, content->headers, {}, content->delivery});
  InFlightLoad& own = attempt.lane->window.in_flight;
  deps_.budget.count(own, attempt.charge, -1);
  attempt.charge.bytes = footprint(*attempt.owned_copy);
  deps_.budget.count(own, attempt.charge, 1);
  deps_.lanes.make_ready(*attempt.lane);
}

void RunningAttempts::finish(Attempt& attempt, Outcome&& outcome) {
  // The clock is read anew, since the wait for a retry runs from the end of the attempt.
  const ClockReading now = deps_.clock.read();
  deps_.now = now.instant;
  Lane& lane = *attempt.lane;
  std::unique_ptr<Copy> copy = std::move(attempt.owned_copy);
  const std::shared_ptr<const OpenOutputs> started_with = std::move(attempt.routes);
  judge_drop(lane, outcome, now.instant);
  if (attempt.span) std::exchange(attempt.span, nullptr)->end_attempt(outcome);
  const bool is_postponed = outcome.kind == Outcome::Kind::postponed;

  LaneMonitor::Change health = lane.limits.record_health(*copy, outcome, now);
  lane.limits.report(attempt.grant, outcome, now.instant);
  const bool was_healthy = lane.window.healthy();
  if (!is_postponed) lane.learn_from(*copy, outcome, now.instant);
  if (!was_healthy && lane.window.healthy()) deps_.fetcher.on_recovery();
  deps_.budget.count(lane.window.in_flight, attempt.charge, -1);
  deps_.metrics.in_flight.set(deps_.budget.in_flight().count);
  auto& counters = lane.name.component == config::kCallback ? deps_.metrics.callbacks : deps_.metrics.attempts;
  if (!outcome.script) counters[static_cast<size_t>(outcome.kind)].add();
  deps_.lanes.make_ready(lane);

  if (is_postponed && !outcome.moved_to.empty()) {
    copy->destination = std::move(outcome.moved_to);
    deps_.mutations.enqueue({.copy = std::move(copy)});
  } else if (is_postponed) {
    postpone(attempt, std::move(copy), outcome);
  } else {
    const OpenOutputs& routes = lane.output() != nullptr ? *deps_.lanes.routes() : *started_with;
    conclude(attempt, routes, std::move(copy), std::move(outcome), std::move(health), now);
  }
  // The permits are released last, so that a lane which gets one finds the output stopped, if it is.
  lane.limits.end_attempt(attempt.grant);
  spare_.push_back(&attempt);
}

void RunningAttempts::postpone(const Attempt& attempt, std::unique_ptr<Copy> copy, const Outcome& outcome) {
  const bool was_dropped = outcome.timed_out;
  Lane& lane = *attempt.lane;
  if (attempt.is_in_order) lane.order->leaving.erase(lane.order->leaving.find(copy->queue_time()));
  lane.pause.until = deps_.now + std::max(was_dropped ? kPauseWhenDropped : kPauseWhenPostponed, outcome.retry_after);
  if (was_dropped) lane.window.narrow();
  if (attempt.is_superseded) return;
  if (attempt.lacks_body || was_dropped) return deps_.mutations.give_back(std::move(copy), lane.is_ordered());
  lane.queue.push_front(std::move(copy));
}

void RunningAttempts::conclude(const Attempt& attempt, const OpenOutputs& routes, std::unique_ptr<Copy> copy,
                               Outcome&& outcome, LaneMonitor::Change health, ClockReading now) {
  Lane& lane = *attempt.lane;
  if (lane.queue.bytes() > SendBudget::kLaneWaitingBytes / 2 ||
      (lane.window.healthy() && lane.has_backlog(now.instant))) {
    deps_.commit_policy.on_backlogged_attempt_finished(attempt.charge.bytes, now.instant);
  }
  CommitBatcher::OrderedLaneRelease release;
  if (attempt.is_in_order) {
    release = {&lane, copy->queue_time()};
    ++lane.pins;
  }
  copy_group_sizes_.update(*copy);
  engine::Mutation mutation = engine::apply_outcome(*routes.graph, std::move(copy), std::move(outcome), now);
  copy_group_sizes_.count(mutation);
  if (health && health->failing() && mutation.copy->state == CopyState::discarded) {
    lane.limits.monitor().record_discard(*health, now.instant);
  }
  mutation.health = std::move(health);
  if (mutation.stops_output && !lane.limits.component().stopped.exchange(true)) {
    log::error("output {} has stopped, its retries used up; it keeps its queue until it is started", mutation.output);
  }
  deps_.lanes.keep_limits(lane);
  deps_.mutations.enqueue(std::move(mutation), release, !attempt.lacks_body);
}

}  // namespace safegate::shard
