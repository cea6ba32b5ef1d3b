// The checks on the options that a sender sets: the expiry and the order key.
#include <algorithm>

#include "simulation/invariant_checker.h"

namespace safegate::simulation {
namespace {

bool share_order_keys(const Copy& one, const Copy& other) {
  return one.component == other.component && one.destination == other.destination &&
         one.owner.sender == other.owner.sender;
}

// Returns the cause of the newest failure at that output that could have come without an attempt.
Cause cause_of_giving_up(const Copy& copy, const std::string& output) {
  const auto event = std::find_if(copy.events.rbegin(), copy.events.rend(), [&](const Event& each) {
    return each.type == EventType::failed && each.component == output &&
           (each.cause == Cause::expired || each.cause == Cause::retries_exceeded);
  });
  return event == copy.events.rend() ? Cause::none : event->cause;
}

}  // namespace

void InvariantChecker::pass_on_options(engine::Mutation& mutation, const PriorState& before) {
  RetainedOptions inherited = kept_[mutation.copy->handle.sequence];
  if (mutation.kind == engine::Mutation::Kind::accept) {
    const PendingExpectation& owed = submissions_.at(mutation.request_id);
    inherited.order_key = owed.enqueue_options.order_key;
    inherited.owner = owed.enqueue_options.owner;
    if (owed.enqueue_options.expires_in) inherited.expires = owed.time + *owed.enqueue_options.expires_in;
  }
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    RetainedOptions& kept = kept_[copy->handle.sequence] = inherited;
    kept.written = sim_.now;
    sim_.require(copy->owner == kept.owner, "#{} has another owner", copy->handle.sequence);
    const bool is_fresh = visits_[copy->handle.sequence].tries.attempts == 0;
    if (mutation.by_operator) {
      kept.expires = copy->expires;
      kept.place = 0;
    } else if (copy->component == config::kCallback) {
      kept = {.owner = kept.owner, .written = sim_.now};
    } else if (!before.copy || copy->component != before.copy->component) {
      kept.place = next_place_++;
    } else if (copy->destination != before.copy->destination || (!mutation.output.empty() && is_fresh)) {
      kept.place = 0;
    }
  });
}

void InvariantChecker::check_options(const Copy& copy) {
  const uint64_t number = copy.handle.sequence;
  const RetainedOptions& kept = kept_[number];
  sim_.require(sim_.now <= kept.expires, "#{} was sent after it expired", number);
  // An output keeps the order of keys in one way if it is ordered, and in another if it is not.
  const auto ordered = static_cast<size_t>(
      std::ranges::count_if(all_setups_, [&](const Setup& setup) { return is_ordered(setup, copy.component); }));
  if (kept.order_key.empty() || (ordered != 0 && ordered != all_setups_.size())) return;

  for (const auto& [other, row] : disk_.rows) {
    if (other == number || row.copy.state != CopyState::pending || !share_order_keys(copy, row.copy)) continue;
    const RetainedOptions& others = kept_[other];
    if (others.order_key != kept.order_key) continue;
    sim_.cover(ordered != 0 ? "a line for a key at an ordered output" : "a line for a key");
    const auto attempt = attempts_.find({other, row.copy.handle.version});
    const bool was_sent = attempt != attempts_.end();
    sim_.require(!was_sent || attempt->second, "#{} and #{} are in flight with one key", number, other);
    if (ordered != 0 && row.copy.owner != copy.owner && traffic_.has_been_paused(row.copy)) continue;
    if (others.place == 0 || others.place >= kept.place) continue;
    const bool is_leaving = (was_sent && attempt->second && !attempt->second->expectation.stays) || row.copy.damaged ||
                            may_fail_unsent(row.copy);
    sim_.require(ordered != 0 && is_leaving, "#{} overtook #{}, which has the same key", number, other);
  }
}

bool InvariantChecker::may_fail_unsent(const Copy& copy) {
  const RetainedOptions& kept = kept_[copy.handle.sequence];
  return sim_.now > kept.expires || traffic_.breaker_was_open_since(copy, kept.written);
}

// Only an expiry, or an output's open breaker, makes a copy fail without an attempt.
void InvariantChecker::check_failure_without_attempt(engine::Mutation& mutation, const PriorState& before) {
  const Copy& copy = *before.copy;
  const uint64_t number = copy.handle.sequence;
  const Cause cause = cause_of_giving_up(*mutation.copy, copy.component);
  RetainedOptions& kept = kept_[number];
  if (cause == Cause::expired) {
    sim_.cover(mutation.children.empty() || copy.component != config::kForward ? "an expiry" : "an expiry at forward");
    sim_.require(sim_.now > std::exchange(kept.expires, kNever), "#{} expired early", number);
  } else {
    sim_.cover("a copy that an open breaker passed on");
    sim_.require(cause == Cause::retries_exceeded && traffic_.breaker_was_open_since(copy, kept.written),
                 "#{} has an outcome without an attempt", number);
    sim_.require(sim_.now >= visits_[number].not_before, "#{} was passed on early", number);
  }
  if (!sim_.fault.empty()) return;

  // The moment of the decision is not seen, so any graph of this run may have been in force.
  const AttemptCounts tries = visits_[number].tries;
  sim_.require(false, "#{} failed at an output that cannot have failed it", number);
  for (const Setup& setup : setups_) {
    const config::Component* output = setup.graph->find(copy.component);
    if (output == nullptr || (cause != Cause::expired && output->on_failure.empty())) continue;
    PendingExpectation owed = owe(expect_after_failure_unsent(*setup.graph, copy, tries, cause), *setup.graph);
    owed.time = {};
    owed.arrival = 0;
    sim_.fault.clear();
    check_mutation(mutation, before, owed);
    if (sim_.fault.empty()) return;
  }
}

}  // namespace safegate::simulation
