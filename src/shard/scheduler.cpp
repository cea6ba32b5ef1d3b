// The scheduler's lanes, and the way of steps to the store and back. dispatch.cpp has the way of attempts.
#include "shard/scheduler.h"

#include "engine/decisions.h"
#include "message/message.h"

namespace safegate::shard {
namespace {

using engine::Step;
using engine::Verdict;

void erase_one(std::multiset<Instant>& ranks, Instant rank) {
  if (const auto found = ranks.find(rank); found != ranks.end()) ranks.erase(found);
}

}  // namespace

Scheduler::Scheduler(Surroundings surroundings, engine::Store& store, std::shared_ptr<const Routes> routes)
    : around_(surroundings),
      store_(store),
      pager_(surroundings.commons.add_pager(surroundings.doorbell)),
      routes_(std::move(routes)),
      journal_(store, surroundings.timers, surroundings.metrics),
      feeder_(store, surroundings.timers, surroundings.budget),
      now_(surroundings.clock.read().instant) {
  for (const engine::WaitingLane& waiting : store.waiting_at_start()) expect_stored(waiting);
}

Scheduler::~Scheduler() = default;

void Scheduler::configure(std::shared_ptr<const Routes> routes) {
  routes_ = std::move(routes);
  std::vector<Lane*> lanes;
  for (const auto& [key, lane] : lanes_) lanes.push_back(lane.get());
  for (Lane* lane : lanes) connect(*lane);
  // Copies are checked against the graph as they come from the store, so those in memory go round once more.
  for (Lane* lane : lanes) {
    give_back(*lane);
    lane->paused_until = {};
    lane->booked_start.reset();
    lane->needs_review = true;
    ready_.push(*lane);
  }
}

Lane& Scheduler::lane_named(std::string_view component, std::string_view destination) {
  if (latest_lane_ != nullptr && latest_lane_->name.destination == destination &&
      latest_lane_->name.component == component) {
    return *latest_lane_;
  }
  std::unique_ptr<Lane>& lane = lanes_[lane_key_.assign(component).append(" ").append(destination)];
  if (!lane) {
    lane = std::make_unique<Lane>(engine::LaneName{std::string(component), std::string(destination)}, around_.commons,
                                  pager_, around_.budget, now_, [this](Lane& due) { ready_.push(due); });
    connect(*lane);
  }
  return *(latest_lane_ = lane.get());
}

void Scheduler::connect(Lane& lane) {
  const auto output = routes_->outputs.find(lane.name.component);
  lane.output = output == routes_->outputs.end() ? nullptr : output->second.get();
  lane.ordered = lane.output != nullptr && routes_->graph->find(lane.name.component)->ordered;
  if (lane.ordered && !lane.order) lane.order = std::make_unique<LaneOrder>(lane.shared.turnstile, pager_);
}

void Scheduler::expect_stored(const engine::WaitingLane& waiting) {
  Lane& lane = lane_named(waiting.name.component, waiting.name.destination);
  lane.stored_first = std::min(lane.stored_first, waiting.first);
  if (lane.order) lane.show_rank();
  ready_.push(lane);
}

void Scheduler::retire(Lane& lane) {
  latest_lane_ = nullptr;
  lanes_.erase(lane_key_.assign(lane.name.component).append(" ").append(lane.name.destination));
}

void Scheduler::accept(std::shared_ptr<Content> content, engine::Terms terms, engine::Waiter& waiter, uint64_t ticket) {
  const Moment now = around_.clock.read();
  now_ = now.instant;
  content->arrival.time = now.wall;
  Step step = engine::admit(*routes_->graph, std::move(content), std::move(terms), now);
  step.waiter = &waiter;
  step.ticket = ticket;
  cadence_.on_accepted();
  record(std::move(step));
}

void Scheduler::submit(Step step) {
  now_ = around_.clock.read().instant;
  record(std::move(step));
}

void Scheduler::record(Step&& step, Journal::Note note) {
  bool is_awaited = step.waiter != nullptr || step.tally != engine::Tally::sent || note.ordered_lane_left != nullptr ||
                    !step.copy->order_key.empty();
  step.each_copy([&](std::unique_ptr<Copy>& copy) {
    copy->held = false;
    if (copy->state != CopyState::pending) return;
    is_awaited = true;
    Lane& lane = lane_named(copy->component, copy->destination);
    ++lane.pins;
    if (lane.ordered) {
      // A delayed copy takes its place when its delay ends, unless others with its key could then overtake it.
      const Instant earliest = copy->order_key.empty() ? copy->due : now_;
      if (copy->rank == kNever) copy->rank = std::max(lane.order->seat.draw_rank(now_), earliest);
      lane.order->arriving.insert(copy->rank);
      lane.show_rank();
    } else if (copy->due <= now_ && !step.by_operator) {
      copy->held = lane.expect(footprint(*copy), now_);
    }
  });
  // A copy that has ended may wait for a full disk, and need not keep its body meanwhile.
  if (step.kind == Step::Kind::advance && step.children.empty() && !step.copy->held && !step.by_operator) {
    step.copy->content.reset();
  }
  journal_.add(std::move(step), note, is_awaited, now_);
}

void Scheduler::on_committed(std::unique_ptr<engine::Batch> batch) {
  const bool written = batch->written;
  const bool was_blocked = journal_.cannot_write();
  Journal::Entries& settled = journal_.settle(std::move(batch), now_);
  size_t accepts = 0;
  Versions by_operators;
  for (size_t i = 0; i < settled.notes.size(); ++i) {
    Step& step = settled.batch->steps[i];
    if (i + 2 < settled.notes.size()) prefetch(settled.batch->steps[i + 2].copy.get());
    if (i + 1 < settled.notes.size()) prefetch(settled.batch->steps[i + 1].copy->content.get());
    const bool stored = step.verdict == Verdict::stored;
    if (step.waiter != nullptr) step.waiter->on_verdict(step.ticket, step.verdict, step.copy->id);
    if (step.kind == Step::Kind::accept) ++accepts;
    if (stored && step.by_operator) by_operators[step.copy->receipt.sequence] = step.copy->receipt.version;
    if (step.moves_copies()) step.each_copy([&](std::unique_ptr<Copy>& copy) { settle(copy, stored); });
    if (Lane* left = settled.notes[i].ordered_lane_left) {
      erase_one(left->order->leaving, settled.notes[i].rank_left);
      --left->pins;
      ready_.push(*left);
    }
  }
  for (const engine::Switch& change : settled.batch->switches) {
    if (written && change.stops_or_starts()) {
      around_.commons.set_stopped(change.component, change.kind == engine::Switch::Kind::stop);
    }
    change.waiter->on_verdict(change.ticket, written ? Verdict::stored : Verdict::full, {});
  }
  for (const engine::WaitingLane& woken : std::exchange(settled.batch->woken, {})) expect_stored(woken);
  settled.batch->steps.clear();
  if (!by_operators.empty()) supersede(std::move(by_operators));
  feeder_.on_committed(accepts, now_);
  cadence_.on_committed(accepts);
  if (was_blocked && written) pager_.page();
}

void Scheduler::settle(std::unique_ptr<Copy>& copy, bool stored) {
  if (stored && has_just_entered_error_queue(*copy)) around_.commons.outages().in_error_queue(*copy);
  if (copy->state != CopyState::pending) return;
  Lane& lane = lane_named(copy->component, copy->destination);
  --lane.pins;
  ready_.push(lane);
  if (lane.order) erase_one(lane.order->arriving, copy->rank);
  if (copy->queue_time() < lane.paused_for) lane.paused_until = lane.paused_for = {};
  if (copy->held) lane.arrived(footprint(*copy));
  if (!stored || copy->receipt.awaits_turn) return;
  if (copy->held) {
    lane.push(std::move(copy));
  } else {
    lane.stored_first = std::min(lane.stored_first, copy->queue_time());
  }
}

void Scheduler::supersede(Versions versions) {
  const auto shared = std::make_shared<const Versions>(std::move(versions));
  for (const auto& [key, lane] : lanes_) {
    if (lane->taking) lane->superseded_while_taking.push_back(shared);
    const size_t before = lane->size();
    lane->drop_superseded(*shared);
    // The copy whose retry it paused for may have been hurried or cancelled.
    const bool was_paused = std::exchange(lane->paused_until, {}) > now_;
    lane->needs_review |= lane->ordered;
    if (lane->size() != before || was_paused || lane->ordered) ready_.push(*lane);
  }
  for (const auto& flight : flights_) flight->superseded |= flight->cargo && is_superseded(*flight->cargo, *shared);
}

void Scheduler::on_taken(std::unique_ptr<engine::Take> take) {
  Lane& lane = lane_named(take->lane.component, take->lane.destination);
  lane.needs_review = false;
  for (std::unique_ptr<Copy>& copy : take->copies) {
    if (!engine::can_be_sent(*routes_->graph, *copy)) {
      lane.needs_review = true;
      record(engine::divert(*routes_->graph, std::move(copy), around_.clock.read()));
    } else if (!lane.ordered && copy->due > now_) {
      // It came early because its output was ordered or missing before a reload, and would hold up those behind it.
      copy->rank = kNever;
      record({.copy = std::move(copy)});
    } else {
      lane.push(std::move(copy));
    }
  }
  for (const auto& versions : std::exchange(lane.superseded_while_taking, {})) lane.drop_superseded(*versions);
  feeder_.on_taken(lane, *take);
  ready_.push(lane);
}

void Scheduler::on_recalled(const engine::LaneName& name) {
  Lane& lane = lane_named(name.component, name.destination);
  lane.take_size = 1;
  give_back(lane);
  ready_.push(lane);
}

void Scheduler::give_back(Lane& lane) {
  const bool was_stalled = std::exchange(lane.stalled, true);
  while (!lane.empty()) {
    std::unique_ptr<Copy> copy = lane.pop();
    if (lane.ordered) copy->rank = copy->queue_time();
    record({.copy = std::move(copy), .gives_back = true});
  }
  lane.stalled = was_stalled;
}

bool Scheduler::turn() {
  now_ = around_.clock.read().instant;
  const bool is_store_put_off = cadence_.puts_off_the_store();
  if (!is_store_put_off) store_.poll(*this);
  if (cadence_.gathers(journal_.is_committing(), journal_.open_accepts())) return true;
  commit_unless_held();

  if (pager_.answer()) {
    while (!blocked_.empty()) ready_.push(blocked_.pop());
  }
  // Lanes that become ready meanwhile wait for the next turn, so that outputs which finish at once cannot hog the loop.
  for (size_t left = ready_.size(); left > 0; --left) attend(ready_.pop());
  for (const Standing standing : kStandings) {
    auto& starved = starved_[static_cast<size_t>(standing)];
    for (size_t left = starved.size(); left > 0 && around_.budget.allows_attempt({}, standing); --left)
      attend(starved.pop());
  }
  if (!winding_down_) feeder_.feed(now_, [this](Lane& lane) { ready_.push(lane); });

  commit_unless_held();
  cadence_.end_turn();
  return is_store_put_off || journal_.can_commit() || !ready_.empty();
}

void Scheduler::commit_unless_held() {
  if (!journal_.can_commit() || cadence_.holds_intake_back(journal_.open_accepts(), now_)) return;
  journal_.commit();
  cadence_.on_commit_started();
}

}  // namespace safegate::shard
