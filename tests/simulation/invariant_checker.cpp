#include "simulation/invariant_checker.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/metrics.h"

namespace safegate::simulation {
namespace {

using engine::CommitResult;
using engine::Mutation;

// This is longer than any pause that the scheduler makes on purpose, and shorter than its slowest periodic check of a
// lane.
constexpr Duration kLongestLull = 500ms;

std::string place_of(const Copy& copy) {
  return copy.state == CopyState::pending ? copy.component : fmt::format("({})", name_of(copy.state));
}

}  // namespace

void InvariantChecker::on_setup(const Setup& setup) {
  setups_.push_back(setup);
  all_setups_.push_back(setup);
  traffic_.on_setup(setup);
  note_activity();
}

void InvariantChecker::on_exit(bool at_rest) {
  if (!attempts_.empty()) sim_.cover("a crash that cut off an attempt");
  sim_.require(!at_rest || (attempts_.empty() && open_request_ids_.empty()),
               "the process was at rest with work undone");
  attempts_.clear();
  submissions_.clear();
  open_request_ids_.clear();
  setups_.clear();
  in_flight_.clear();
  traffic_.on_exit(disk_.stopped);
}

InvariantChecker::PendingExpectation InvariantChecker::owe(ExpectedResult expectation, const config::Graph& graph) {
  std::ranges::sort(expectation.places);
  return {std::move(expectation), sim_.now, next_arrival_++, graph.max_sends, graph.max_copies};
}

uint64_t InvariantChecker::on_submitted(const config::Graph& graph, const Content& content,
                                        const engine::EnqueueOptions& enqueue_options) {
  submissions_[next_request_id_] = owe(expect_after_arrival(graph, content), graph);
  PendingExpectation& owed = submissions_[next_request_id_];
  owed.enqueue_options = enqueue_options;
  // At an ordered output, a delayed copy joins the queue when the delay ends, unless it has an order key.
  if (enqueue_options.delay > 0s && enqueue_options.order_key.empty()) owed.arrival = 0;
  repeats_.on_submitted(next_request_id_, enqueue_options);
  return on_operator_request();
}

uint64_t InvariantChecker::on_control_change(const std::string& name, engine::ControlChange::Kind kind) {
  traffic_.on_control_change_asked(next_request_id_, name, kind == engine::ControlChange::Kind::stop);
  return on_operator_request();
}

uint64_t InvariantChecker::on_operator_request() {
  open_request_ids_.insert(next_request_id_);
  return next_request_id_++;
}

void InvariantChecker::on_commit_result(uint64_t request_id, CommitResult commit_result, const MessageId& id) {
  sim_.require(open_request_ids_.erase(request_id) == 1, "ticket {} got a second verdict", request_id);
  traffic_.on_commit_result(request_id, commit_result);
  if (submissions_.erase(request_id) == 0) return;
  repeats_.on_commit_result(request_id, commit_result, id);
  const auto stored = stored_submissions_.find(request_id);
  if (commit_result != CommitResult::stored) {
    if (commit_result == CommitResult::full) sim_.cover("a refused message");
    return sim_.require(stored == stored_submissions_.end(), "ticket {} was refused, but is stored", request_id);
  }
  sim_.require(stored != stored_submissions_.end() && stored->second == id, "ticket {} got a false 204", request_id);
  acknowledged_.push_back(id);
}

void InvariantChecker::on_send(const Copy& copy, bool output_is_stopped) {
  const uint64_t number = copy.handle.sequence;
  sim_.trace("send #{} v{} at {} {}", number, copy.handle.version, copy.component, copy.destination);
  note_activity();
  sim_.require(!output_is_stopped, "#{} was sent by a stopped output", number);
  sim_.require(!copy.damaged, "#{} was sent though it is damaged", number);
  const bool is_new = attempts_.emplace(Version{number, copy.handle.version}, std::nullopt).second;
  sim_.require(is_new, "#{} was sent again before its last attempt was on disk", number);
  check_limits(copy);
  traffic_.on_send(copy);

  const auto row = disk_.rows.find(number);
  sim_.require(row != disk_.rows.end(), "#{} was sent, but is not on disk", number);
  if (row == disk_.rows.end()) return;
  sim_.require(copy.handle.version >= row->second.answered_version, "#{} was sent in an outdated state", number);
  // An operator's mutation may be on disk and not yet known to the scheduler.
  const Copy& stored = row->second.copy;
  if (copy.handle.version != stored.handle.version) return;
  sim_.require(place_of(stored) == copy.component && stored.content == copy.content, "#{} is not as stored", number);
  const OutputVisit& stay = visits_[number];
  sim_.require(sim_.now >= stay.not_before, "#{} was sent early", number);
  sim_.require(copy.attempts == stay.tries.attempts, "#{} has the wrong attempt number", number);
  check_options(copy);
  check_order(copy);
}

void InvariantChecker::check_limits(const Copy& copy) {
  const uint32_t at_output = ++in_flight_[copy.component];
  const uint32_t at_destination = ++in_flight_[copy.destination];
  const auto output_allows = [&](const Setup& setup) {
    const config::Component* output = setup.graph->find(copy.component);
    return output != nullptr &&
           (output->ordered ? at_output == 1 : !output->concurrency || at_output <= output->concurrency);
  };
  const auto destination_allows = [&](const Setup& setup) {
    return copy.destination.empty() || at_destination <= setup.destinations.limits(copy.destination).concurrency;
  };
  sim_.require(std::ranges::any_of(setups_, output_allows), "{} has too many in flight", copy.component);
  sim_.require(std::ranges::any_of(setups_, destination_allows), "{} has too many in flight", copy.destination);
}

void InvariantChecker::check_order(const Copy& copy) {
  if (!std::ranges::all_of(all_setups_, [&](const Setup& setup) { return is_ordered(setup, copy.component); })) return;
  const uint64_t arrival = visits_[copy.handle.sequence].arrival;
  for (const auto& [number, row] : disk_.rows) {
    const Copy& other = row.copy;
    if (other.state != CopyState::pending || other.component != copy.component || other.damaged) continue;
    if (other.owner != copy.owner && traffic_.has_been_paused(other)) continue;
    if (other.id.store != copy.id.store) sim_.cover("an ordered output with several stores");
    if (visits_[number].arrival == 0 || visits_[number].arrival >= arrival || may_fail_unsent(other)) continue;
    // Within one store, an output may go on while the end of the copy before is being written.
    const auto attempt = attempts_.find({number, other.handle.version});
    const bool is_leaving = attempt != attempts_.end() && attempt->second && !attempt->second->expectation.stays;
    sim_.require(is_leaving && other.id.store == copy.id.store, "#{} overtook #{}", copy.handle.sequence, number);
  }
}

void InvariantChecker::on_finish(const config::Graph& graph, const Copy& copy, const engine::Outcome& outcome) {
  sim_.trace("finish #{}: {}", copy.handle.sequence, engine::kOutcomeNames[static_cast<size_t>(outcome.kind)]);
  note_activity();
  traffic_.on_finish(copy, outcome);
  --in_flight_[copy.component];
  --in_flight_[copy.destination];
  const Version version{copy.handle.sequence, copy.handle.version};
  if (outcome.kind == engine::Outcome::Kind::postponed) {
    attempts_.erase(version);
  } else {
    attempts_[version] = owe(expect_after_attempt(graph, copy, visits_[version.first].tries, outcome), graph);
  }
}

InvariantChecker::PriorState InvariantChecker::before(const Mutation& mutation) const {
  const auto row = disk_.rows.find(mutation.copy->handle.sequence);
  if (row == disk_.rows.end()) return {mutation.copy->handle};
  return {mutation.copy->handle, row->second.copy.state, row->second.copy.component, row->second.copy.damaged,
          row->second.copy};
}

void InvariantChecker::on_written(Mutation& mutation, const PriorState& before) {
  const uint64_t number = mutation.copy->handle.sequence;
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    sim_.trace("{} #{} v{} of store {}: {} {}{}{}", mutation.commit_result == CommitResult::stored ? "write" : "refuse",
               copy->handle.sequence, copy->handle.version, copy->id.store, place_of(*copy), copy->destination,
               copy->held ? " held" : "", mutation.by_operator ? " by an operator" : "");
  });
  // Only a mutation that follows an attempt names an output.
  decltype(attempts_)::node_type attempt;
  if (!mutation.output.empty()) attempt = attempts_.extract({number, before.handle.version});
  if (mutation.commit_result == CommitResult::conflict && !mutation.by_operator) {
    sim_.cover("an operator's step that won against the scheduler's");
    sim_.require(visits_[number].touched_by_operator, "the scheduler's step for #{} met its own", number);
  }
  if (mutation.kind == Mutation::Kind::accept) repeats_.on_written(mutation);
  if (mutation.commit_result != CommitResult::stored) return;

  if (mutation.kind == Mutation::Kind::remove) {
    removed_.insert(number);
  } else if (mutation.by_operator) {
    mutation.each_copy([&](const auto& copy) {
      OutputVisit& stay = visits_[copy->handle.sequence];
      stay = {{copy->attempts, copy->attempts == 0 ? 0 : stay.tries.unanswered}, copy->due, 0, true};
    });
  } else if (mutation.kind == Mutation::Kind::accept) {
    sim_.require(stored_submissions_.emplace(mutation.request_id, mutation.copy->id).second, "#{} was stored twice",
                 number);
    if (sim_.fault.empty()) check_mutation(mutation, before, submissions_.at(mutation.request_id));
  } else if (before.state != CopyState::pending) {
    sim_.require(false, "#{} had ended, and went on", number);
  } else if (mutation.output.empty()) {
    check_mutation_without_attempt(*mutation.copy, before);
  } else if (!attempt) {
    check_failure_without_attempt(mutation, before);
  } else {
    sim_.require(attempt.mapped().has_value(), "#{} has an outcome before its attempt has one", number);
    if (sim_.fault.empty()) check_mutation(mutation, before, *attempt.mapped());
  }
  if (sim_.fault.empty()) pass_on_options(mutation, before);
}

void InvariantChecker::check_mutation(Mutation& mutation, const PriorState& before, const PendingExpectation& owed) {
  const ExpectedResult& expectation = owed.expectation;
  const uint64_t number = mutation.copy->handle.sequence;
  std::vector<std::string> places;
  bool ended_as_loop = false;
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    if (copy->state != CopyState::continued) places.push_back(place_of(*copy));
    const auto visit = std::ranges::find(copy->visits, copy->component, &VisitCount::component);
    const bool passed_too_often = visit != copy->visits.end() && visit->count >= owed.max_sends;
    if (copy->state == CopyState::error && copy->cause == Cause::loop_detected) {
      // No fan-out here has more than three branches. The scheduler also counts copies that a conflict then undid.
      ended_as_loop |=
          passed_too_often || before.handle.copy_group_size + mutation.children.size() + 3 > owed.max_copies;
    }
    // Reprocessing sends the copy that bears an output's mark to that output again.
    const bool failed_at_forward = std::ranges::count(copy->marks, config::kForward, &FailureMark::output) > 0;
    sim_.require(!failed_at_forward || disk_.rows.at(copy->handle.sequence).copy.content->delivery,
                 "a reply to #{} is in the Failed Archive in its place", number);
    OutputVisit& stay = visits_[copy->handle.sequence];
    if (expectation.stays) {
      stay.tries = *expectation.stays;
      stay.not_before = owed.time + expectation.wait;
    } else {
      stay = {{}, owed.time + owed.enqueue_options.delay, owed.arrival, stay.touched_by_operator};
    }
    if (copy->component != config::kCallback || copy == mutation.copy) return;
    sim_.cover("a callback");
    for (const std::string& line : expectation.callback_headers) {
      const bool has_line = copy->content->headers.find(line + "\r\n") != std::string::npos;
      sim_.require(has_line, "the callback of #{} lacks {}", number, line);
    }
  });
  if (expectation.stops_output) sim_.cover("an output that stopped itself");
  sim_.require(mutation.stops_output == expectation.stops_output, "#{} was wrong about stopping its output", number);
  std::ranges::sort(places);
  if (ended_as_loop) {
    sim_.cover("a loop");
    const auto callbacks = static_cast<size_t>(std::ranges::count(places, config::kCallback));
    return sim_.require(expectation.callback_headers.empty() || callbacks == 1, "#{} has no callback", number);
  }
  sim_.require(places == expectation.places, "#{} went to [{}], not to [{}]", number, fmt::join(places, " "),
               fmt::join(expectation.places, " "));
}

// The scheduler may give a copy back, move it to another destination, or find that it cannot be sent.
void InvariantChecker::check_mutation_without_attempt(const Copy& copy, const PriorState& before) {
  if (place_of(copy) == before.component) return;
  const bool output_went =
      std::ranges::any_of(all_setups_, [&](const Setup& setup) { return !setup.graph->find(before.component); });
  sim_.cover(before.damaged ? "a damaged copy" : "a copy whose output was removed");
  sim_.require(copy.state == CopyState::error && (before.damaged || output_went), "#{} left {} for no reason",
               copy.handle.sequence, before.component);
}

void InvariantChecker::on_idle(Instant until, const std::function<bool(const std::string&)>& is_stopped) {
  if (until <= last_activity_ + kLongestLull) return;
  // An ordered output waits for its first copy.
  std::map<std::string_view, const Copy*> firsts;
  const auto check = [&](const Copy& copy) {
    const Instant free_from = std::max(copy.due, traffic_.free_from(*setups_.back().graph, copy));
    sim_.require(free_from == kNever || until <= free_from + kLongestLull, "#{} is due at {}, and nothing wakes for it",
                 copy.handle.sequence, copy.component);
  };
  for (const auto& [number, row] : disk_.rows) {
    const Copy& copy = row.copy;
    if (copy.state != CopyState::pending || copy.handle.awaits_predecessor || is_stopped(copy.component)) continue;
    if (!is_ordered(setups_.back(), copy.component)) {
      check(copy);
    } else if (traffic_.is_paused(copy)) {
      sim_.cover("a paused flow at an ordered output");
    } else if (const Copy*& first = firsts[copy.component]; !first || copy.queue_time() < first->queue_time()) {
      first = &copy;
    }
  }
  for (const auto& [output, copy] : firsts) check(*copy);
}

void InvariantChecker::on_end() {
  on_exit(true);
  for (const MessageId& id : acknowledged_) {
    sim_.require(disk_.rows.contains(id.sequence) != removed_.contains(id.sequence), "#{} is lost", id.sequence);
  }
  for (const auto& [number, row] : disk_.rows) {
    sim_.require(row.copy.state != CopyState::pending, "#{} never ended", number);
    sim_.require(std::ranges::all_of(row.copy.marks, &FailureMark::archived), "#{} is left in a Failed Queue", number);
  }
}

}  // namespace safegate::simulation
