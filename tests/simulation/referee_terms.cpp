// How the referee holds the gateway to a sender's terms: the expiry and the order key.
#include <algorithm>

#include "simulation/referee.h"

namespace safegate::simulation {
namespace {

bool share_a_lane(const Copy& one, const Copy& other) {
  return one.component == other.component && one.destination == other.destination;
}

// Of the newest failure at that output that could have come without an attempt.
Cause cause_of_giving_up(const Copy& copy, const std::string& output) {
  const auto event = std::find_if(copy.events.rbegin(), copy.events.rend(), [&](const Event& each) {
    return each.type == EventType::failed && each.component == output &&
           (each.cause == Cause::expired || each.cause == Cause::retries_exceeded);
  });
  return event == copy.events.rend() ? Cause::none : event->cause;
}

}  // namespace

void Referee::pass_on_terms(engine::Step& step, const Before& before) {
  Kept inherited = kept_[step.copy->receipt.sequence];
  if (step.kind == engine::Step::Kind::accept) {
    const Owed& owed = submissions_.at(step.ticket);
    inherited.order_key = owed.terms.order_key;
    if (owed.terms.expires_in) inherited.expires = owed.time + *owed.terms.expires_in;
  }
  step.each_copy([&](const std::unique_ptr<Copy>& copy) {
    Kept& kept = kept_[copy->receipt.sequence] = inherited;
    kept.written = stage_.now;
    const bool is_fresh = stays_[copy->receipt.sequence].tries.attempts == 0;
    if (step.by_operator) {
      kept.expires = copy->expires;
      kept.place = 0;
    } else if (copy->component == config::kCallback) {
      kept = {.written = stage_.now};
    } else if (!before.copy || copy->component != before.copy->component) {
      kept.place = next_place_++;
    } else if (copy->destination != before.copy->destination || (!step.output.empty() && is_fresh)) {
      kept.place = 0;
    }
  });
}

void Referee::check_terms(const Copy& copy) {
  const uint64_t number = copy.receipt.sequence;
  const Kept& kept = kept_[number];
  stage_.require(stage_.now <= kept.expires, "#{} was sent after it expired", number);
  // An output keeps the order of keys in one way if it is ordered, and in another if it is not.
  const auto ordered = static_cast<size_t>(
      std::ranges::count_if(all_setups_, [&](const Setup& setup) { return is_ordered(setup, copy.component); }));
  if (kept.order_key.empty() || (ordered != 0 && ordered != all_setups_.size())) return;

  for (const auto& [other, row] : disk_.rows) {
    if (other == number || row.copy.state != CopyState::pending || !share_a_lane(copy, row.copy)) continue;
    const Kept& others = kept_[other];
    if (others.order_key != kept.order_key) continue;
    stage_.saw(ordered != 0 ? "a line for a key at an ordered output" : "a line for a key");
    const auto attempt = attempts_.find({other, row.copy.receipt.version});
    const bool was_sent = attempt != attempts_.end();
    stage_.require(!was_sent || attempt->second, "#{} and #{} are in flight with one key", number, other);
    if (others.place == 0 || others.place >= kept.place) continue;
    const bool is_leaving = (was_sent && attempt->second && !attempt->second->ruling.stays) || row.copy.damaged ||
                            may_fail_unsent(row.copy);
    stage_.require(ordered != 0 && is_leaving, "#{} overtook #{}, which has the same key", number, other);
  }
}

bool Referee::may_fail_unsent(const Copy& copy) {
  const Kept& kept = kept_[copy.receipt.sequence];
  return stage_.now > kept.expires || traffic_.breaker_was_open_since(copy.component, kept.written);
}

// Only an expiry, or an output's open breaker, makes a copy fail without an attempt.
void Referee::check_failure_without_attempt(engine::Step& step, const Before& before) {
  const Copy& copy = *before.copy;
  const uint64_t number = copy.receipt.sequence;
  const Cause cause = cause_of_giving_up(*step.copy, copy.component);
  Kept& kept = kept_[number];
  if (cause == Cause::expired) {
    stage_.saw(step.children.empty() || copy.component != config::kForward ? "an expiry" : "an expiry at forward");
    stage_.require(stage_.now > std::exchange(kept.expires, kNever), "#{} expired early", number);
  } else {
    stage_.saw("a copy that an open breaker passed on");
    stage_.require(cause == Cause::retries_exceeded && traffic_.breaker_was_open_since(copy.component, kept.written),
                   "#{} has an outcome without an attempt", number);
    stage_.require(stage_.now >= stays_[number].not_before, "#{} was passed on early", number);
  }
  if (!stage_.fault.empty()) return;

  // The moment of the decision is not seen, so any graph of this run may have been in force.
  const Tries tries = stays_[number].tries;
  stage_.require(false, "#{} failed at an output that cannot have failed it", number);
  for (const Setup& setup : setups_) {
    const config::Component* output = setup.graph->find(copy.component);
    if (output == nullptr || (cause != Cause::expired && output->on_failure.empty())) continue;
    Owed owed = owe(rule_on_failure_unsent(*setup.graph, copy, tries, cause), *setup.graph);
    owed.time = {};
    owed.arrival = 0;
    stage_.fault.clear();
    check_step(step, before, owed);
    if (stage_.fault.empty()) return;
  }
}

}  // namespace safegate::simulation
