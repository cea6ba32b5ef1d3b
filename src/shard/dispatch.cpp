// When the scheduler starts attempts, and what it does as they finish.
#include <algorithm>

#include "base/log.h"
#include "engine/decisions.h"
#include "shard/scheduler.h"

namespace safegate::shard {
namespace {

using engine::Outcome;

// A lane that has had no answer for this long tries twice as many attempts at once, if the shard has plenty of room.
constexpr Duration kWidenAfter = 25ms;
constexpr Duration kGiveBackAfter = 1s;
constexpr Duration kPauseWhenPostponed = 50ms;
// An empty lane stays for a while, for what it has learnt of its destination.
constexpr Duration kRetireAfter = 5s;
constexpr size_t kMostLanesLingering = 16'384;

// With a disk that takes nothing, outcomes pile up in memory, and a restart would send all those messages again.
constexpr size_t kMostUnwrittenSteps = 8192;

}  // namespace

void Scheduler::attend(Lane& lane) {
  Instant look_again = dispatch(lane);
  if (lane.order) lane.show_rank();

  if (!lane.empty()) {
    const bool stuck = now_ >= lane.last_progress + kGiveBackAfter;
    if (stuck && around_.budget.waiting_bytes > Budget::kWaitingBytes / 2) {
      // The first copy of an ordered lane may be waiting for its retry, and would be taken again at once.
      lane.paused_until = std::max(lane.paused_until, lane.front().due);
      lane.stalled = true;
      lane.take_size = 1;
      // An ordered lane reads before its turn, and would otherwise read and give back without a pause.
      lane.last_progress = now_;
      give_back(lane);
    }
    look_again = std::min(look_again, (stuck ? now_ : lane.last_progress) + kGiveBackAfter);
  } else if (lane.is_idle()) {
    if (now_ >= lane.last_progress + kRetireAfter || lanes_.size() > kMostLanesLingering) return retire(lane);
    look_again = lane.last_progress + kRetireAfter;
  }
  if (look_again == kNever) return lane.timer.cancel();
  around_.timers.set(lane.timer, look_again);
}

// Starts what may start. Whatever stops it will make the lane ready again, unless that is time, which it then returns.
Instant Scheduler::dispatch(Lane& lane) {
  if (lane.output == nullptr) {
    while (!lane.empty()) record(engine::divert(*routes_->graph, lane.pop(), around_.clock.read()));
  }
  Instant look_again = kNever;
  const auto is_stored_due = [&] {
    return lane.stored_first <= now_ || (lane.output == nullptr && lane.stored_first != kNever);
  };
  bool keeps_passes = false;
  bool started = false;
  for (;; started = true) {
    const bool next_is_stored = lane.empty() || (lane.ordered && lane.stored_from() < lane.front().queue_time());
    if (winding_down_ || (next_is_stored && !lane.taking && !is_stored_due())) break;
    if (const Instant due = std::max(lane.paused_until, next_is_stored ? now_ : lane.front().due); due > now_) {
      look_again = due;
      break;
    }
    if (!has_room_for_attempt(lane, look_again)) break;
    if (lane.ordered && !next_is_stored && !lane.is_next(lane.front().queue_time())) {
      blocked_.push(lane);
      break;
    }
    // A lane gets its places before it reads copies, or every lane that waits for one would hold copies meanwhile. An
    // ordered lane reads first: the one place of its output must not go to a lane whose turn it is not.
    keeps_passes = !(lane.ordered && next_is_stored);
    if (keeps_passes && !(lane.destination_pass.obtain() && lane.output_pass.obtain())) {
      blocked_.push(lane);
      break;
    }
    if (next_is_stored) {
      if (!lane.taking) feeder_.request(lane);
      break;
    }
    keeps_passes = false;
    start_attempt(lane);
  }
  if (!keeps_passes) {
    lane.destination_pass.give_up();
    lane.output_pass.give_up();
  }

  const bool runs_low = lane.size() < lane.take_size / 2 && lane.waiting_bytes() < Budget::kLaneWaitingBytes / 2;
  if (started && runs_low && lane.healthy() && !lane.taking && is_stored_due()) feeder_.request(lane);
  return lane.stored_first > now_ ? std::min(look_again, lane.stored_first) : look_again;
}

bool Scheduler::has_room_for_attempt(Lane& lane, Instant& look_again) {
  const bool is_stopped = lane.output != nullptr && lane.shared.stopped.load(std::memory_order_relaxed);
  if (is_stopped || (journal_.cannot_write() && journal_.open_steps() >= kMostUnwrittenSteps)) {
    blocked_.push(lane);
    return false;
  }
  if (lane.ordered && lane.flying.count > 0) return false;
  if (lane.flying.count >= lane.window) {
    if (!around_.budget.has_plenty()) return false;
    look_again = lane.last_progress + kWidenAfter;
    if (now_ < look_again) return false;
    lane.window = 2 * lane.flying.count;
  }
  if (around_.budget.allows_attempt(lane.flying, lane.standing())) return true;
  if (lane.flying.count == 0) starved_[static_cast<size_t>(lane.standing())].push(lane);
  return false;
}

void Scheduler::start_attempt(Lane& lane) {
  if (spare_flights_.empty()) spare_flights_.push_back(flights_.emplace_back(std::make_unique<Flight>(*this)).get());
  Flight& flight = *spare_flights_.back();
  spare_flights_.pop_back();
  flight.cargo = lane.pop();
  flight.lane = &lane;
  flight.routes = routes_;
  flight.doubtful = !lane.healthy();
  flight.in_order = lane.ordered;
  flight.superseded = false;
  if (flight.in_order) lane.order->leaving.insert(flight.cargo->queue_time());

  lane.destination_pass.use();
  lane.output_pass.use();
  lane.stalled = false;
  lane.last_progress = now_;
  const uint64_t size = footprint(*flight.cargo);
  lane.flying.add(size);
  around_.budget.flying.add(size);
  if (flight.doubtful) around_.budget.doubtful.add(size);
  around_.metrics.in_flight.set(around_.budget.flying.count);
  lane.output->send(flight);
}

void Scheduler::finish_attempt(Flight& flight, Outcome&& outcome) {
  // Read anew, since the wait for a retry runs from the end of the attempt.
  const Moment now = around_.clock.read();
  now_ = now.instant;
  Lane& lane = *flight.lane;
  std::unique_ptr<Copy> copy = std::move(flight.cargo);
  const std::shared_ptr<const Routes> started_with = std::move(flight.routes);
  const uint64_t size = footprint(*copy);
  const bool postponed = outcome.kind == Outcome::Kind::postponed;
  if (!postponed) lane.learn_from(outcome, now_);
  lane.flying.remove(size);
  around_.budget.flying.remove(size);
  if (flight.doubtful) around_.budget.doubtful.remove(size);
  around_.metrics.in_flight.set(around_.budget.flying.count);
  auto& counters = lane.name.component == config::kCallback ? around_.metrics.callbacks : around_.metrics.attempts;
  counters[static_cast<size_t>(outcome.kind)].add();
  spare_flights_.push_back(&flight);
  ready_.push(lane);

  if (postponed) {
    if (flight.in_order) lane.order->leaving.erase(lane.order->leaving.find(copy->queue_time()));
    if (!flight.superseded) lane.push_front(std::move(copy));
    lane.paused_until = now_ + kPauseWhenPostponed;
  } else {
    if (lane.waiting_bytes() > Budget::kLaneWaitingBytes / 2 || (lane.healthy() && lane.has_backlog(now_))) {
      ++caught_up_in_turn_;
      ++caught_up_since_commit_;
    }
    Journal::Note note;
    if (flight.in_order) {
      note = {&lane, copy->queue_time()};
      ++lane.pins;
    }
    const Routes& routes = lane.output != nullptr ? *routes_ : *started_with;
    family_sizes_.update(*copy);
    engine::Step step = engine::conclude(*routes.graph, std::move(copy), std::move(outcome), now);
    family_sizes_.count(step);
    if (step.stops_output && !lane.shared.stopped.exchange(true)) {
      log::error("output {} has stopped, its retries used up; it keeps its queue until it is started", step.output);
    }
    record(std::move(step), note);
  }
  // Last, so that a lane which gets the place finds the output stopped, if it is.
  lane.destination->leave();
  lane.shared.gate.leave();
}

}  // namespace safegate::shard
