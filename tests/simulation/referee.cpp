#include "simulation/referee.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/metrics.h"

namespace safegate::simulation {
namespace {

using engine::Step;
using engine::Verdict;

// Longer than any pause that the scheduler makes on purpose, and shorter than its slowest periodic look at a lane.
constexpr Duration kLongestLull = 500ms;

std::string place_of(const Copy& copy) {
  return copy.state == CopyState::pending ? copy.component : fmt::format("({})", name_of(copy.state));
}

}  // namespace

void Referee::on_setup(const Setup& setup) {
  setups_.push_back(setup);
  all_setups_.push_back(setup);
  traffic_.on_setup(setup);
  note_activity();
}

void Referee::on_exit(bool at_rest) {
  if (!attempts_.empty()) stage_.saw("a crash that cut off an attempt");
  stage_.require(!at_rest || (attempts_.empty() && open_tickets_.empty()), "the process was at rest with work undone");
  attempts_.clear();
  submissions_.clear();
  open_tickets_.clear();
  setups_.clear();
  in_flight_.clear();
  traffic_.on_exit(disk_.stopped);
}

Referee::Owed Referee::owe(Ruling ruling, const config::Graph& graph) {
  std::ranges::sort(ruling.places);
  return {std::move(ruling), stage_.now, next_arrival_++, graph.max_sends, graph.max_copies};
}

uint64_t Referee::on_submitted(const config::Graph& graph, const Content& content, const engine::Terms& terms) {
  submissions_[next_ticket_] = owe(rule_on_arrival(graph, content), graph);
  Owed& owed = submissions_[next_ticket_];
  owed.terms = terms;
  // At an ordered output, a delayed copy takes its place when the delay ends, unless it has an order key.
  if (terms.delay > 0s && terms.order_key.empty()) owed.arrival = 0;
  repeats_.on_submitted(next_ticket_, terms);
  return on_operator_request();
}

uint64_t Referee::on_switch(const std::string& name, engine::Switch::Kind kind) {
  traffic_.on_switch_asked(next_ticket_, name, kind == engine::Switch::Kind::stop);
  return on_operator_request();
}

uint64_t Referee::on_operator_request() {
  open_tickets_.insert(next_ticket_);
  return next_ticket_++;
}

void Referee::on_verdict(uint64_t ticket, Verdict verdict, const MessageId& id) {
  stage_.require(open_tickets_.erase(ticket) == 1, "ticket {} got a second verdict", ticket);
  traffic_.on_verdict(ticket, verdict);
  if (submissions_.erase(ticket) == 0) return;
  repeats_.on_verdict(ticket, verdict, id);
  const auto stored = stored_submissions_.find(ticket);
  if (verdict != Verdict::stored) {
    if (verdict == Verdict::full) stage_.saw("a refused message");
    return stage_.require(stored == stored_submissions_.end(), "ticket {} was refused, but is stored", ticket);
  }
  stage_.require(stored != stored_submissions_.end() && stored->second == id, "ticket {} got a false 204", ticket);
  acknowledged_.push_back(id);
}

void Referee::on_send(const Copy& copy, bool output_is_stopped) {
  const uint64_t number = copy.receipt.sequence;
  stage_.trace("send #{} v{} at {} {}", number, copy.receipt.version, copy.component, copy.destination);
  note_activity();
  stage_.require(!output_is_stopped, "#{} was sent by a stopped output", number);
  stage_.require(!copy.damaged, "#{} was sent though it is damaged", number);
  const bool is_new = attempts_.emplace(Version{number, copy.receipt.version}, std::nullopt).second;
  stage_.require(is_new, "#{} was sent again before its last attempt was on disk", number);
  check_limits(copy);
  traffic_.on_send(copy);

  const auto row = disk_.rows.find(number);
  stage_.require(row != disk_.rows.end(), "#{} was sent, but is not on disk", number);
  if (row == disk_.rows.end()) return;
  stage_.require(copy.receipt.version >= row->second.answered_version, "#{} was sent in an outdated state", number);
  // An operator's step may be on disk and not yet known to the scheduler.
  const Copy& stored = row->second.copy;
  if (copy.receipt.version != stored.receipt.version) return;
  stage_.require(place_of(stored) == copy.component && stored.content == copy.content, "#{} is not as stored", number);
  const Stay& stay = stays_[number];
  stage_.require(stage_.now >= stay.not_before, "#{} was sent early", number);
  stage_.require(copy.attempts == stay.tries.attempts, "#{} has the wrong attempt number", number);
  check_terms(copy);
  check_order(copy);
}

void Referee::check_limits(const Copy& copy) {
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
  stage_.require(std::ranges::any_of(setups_, output_allows), "{} has too many in flight", copy.component);
  stage_.require(std::ranges::any_of(setups_, destination_allows), "{} has too many in flight", copy.destination);
}

void Referee::check_order(const Copy& copy) {
  if (!std::ranges::all_of(all_setups_, [&](const Setup& setup) { return is_ordered(setup, copy.component); })) return;
  const uint64_t arrival = stays_[copy.receipt.sequence].arrival;
  for (const auto& [number, row] : disk_.rows) {
    const Copy& other = row.copy;
    if (other.state != CopyState::pending || other.component != copy.component || other.damaged) continue;
    if (other.id.store != copy.id.store) stage_.saw("an ordered output with several stores");
    if (stays_[number].arrival == 0 || stays_[number].arrival >= arrival || may_fail_unsent(other)) continue;
    // Within one store, an output may go on while the end of the copy before is being written.
    const auto attempt = attempts_.find({number, other.receipt.version});
    const bool is_leaving = attempt != attempts_.end() && attempt->second && !attempt->second->ruling.stays;
    stage_.require(is_leaving && other.id.store == copy.id.store, "#{} overtook #{}", copy.receipt.sequence, number);
  }
}

void Referee::on_finish(const config::Graph& graph, const Copy& copy, const engine::Outcome& outcome) {
  stage_.trace("finish #{}: {}", copy.receipt.sequence, engine::kOutcomeNames[static_cast<size_t>(outcome.kind)]);
  note_activity();
  traffic_.on_finish(copy, outcome);
  --in_flight_[copy.component];
  --in_flight_[copy.destination];
  const Version version{copy.receipt.sequence, copy.receipt.version};
  if (outcome.kind == engine::Outcome::Kind::postponed) {
    attempts_.erase(version);
  } else {
    attempts_[version] = owe(rule_on_attempt(graph, copy, stays_[version.first].tries, outcome), graph);
  }
}

Referee::Before Referee::before(const Step& step) const {
  const auto row = disk_.rows.find(step.copy->receipt.sequence);
  if (row == disk_.rows.end()) return {step.copy->receipt};
  return {step.copy->receipt, row->second.copy.state, row->second.copy.component, row->second.copy.damaged,
          row->second.copy};
}

void Referee::on_written(Step& step, const Before& before) {
  const uint64_t number = step.copy->receipt.sequence;
  step.each_copy([&](const std::unique_ptr<Copy>& copy) {
    stage_.trace("{} #{} v{} of store {}: {} {}{}{}", step.verdict == Verdict::stored ? "write" : "refuse",
                 copy->receipt.sequence, copy->receipt.version, copy->id.store, place_of(*copy), copy->destination,
                 copy->held ? " held" : "", step.by_operator ? " by an operator" : "");
  });
  // Only a step that follows an attempt names an output.
  decltype(attempts_)::node_type attempt;
  if (!step.output.empty()) attempt = attempts_.extract({number, before.receipt.version});
  if (step.verdict == Verdict::conflict && !step.by_operator) {
    stage_.saw("an operator's step that won against the scheduler's");
    stage_.require(stays_[number].touched_by_operator, "the scheduler's step for #{} met its own", number);
  }
  if (step.kind == Step::Kind::accept) repeats_.on_written(step);
  if (step.verdict != Verdict::stored) return;

  if (step.kind == Step::Kind::remove) {
    removed_.insert(number);
  } else if (step.by_operator) {
    step.each_copy([&](const auto& copy) {
      Stay& stay = stays_[copy->receipt.sequence];
      stay = {{copy->attempts, copy->attempts == 0 ? 0 : stay.tries.unanswered}, copy->due, 0, true};
    });
  } else if (step.kind == Step::Kind::accept) {
    stage_.require(stored_submissions_.emplace(step.ticket, step.copy->id).second, "#{} was stored twice", number);
    if (stage_.fault.empty()) check_step(step, before, submissions_.at(step.ticket));
  } else if (before.state != CopyState::pending) {
    stage_.require(false, "#{} had ended, and went on", number);
  } else if (step.output.empty()) {
    check_step_without_attempt(*step.copy, before);
  } else if (!attempt) {
    check_failure_without_attempt(step, before);
  } else {
    stage_.require(attempt.mapped().has_value(), "#{} has an outcome before its attempt has one", number);
    if (stage_.fault.empty()) check_step(step, before, *attempt.mapped());
  }
  if (stage_.fault.empty()) pass_on_terms(step, before);
}

void Referee::check_step(Step& step, const Before& before, const Owed& owed) {
  const Ruling& ruling = owed.ruling;
  const uint64_t number = step.copy->receipt.sequence;
  std::vector<std::string> places;
  bool ended_as_loop = false;
  step.each_copy([&](const std::unique_ptr<Copy>& copy) {
    if (copy->state != CopyState::continued) places.push_back(place_of(*copy));
    const auto visit = std::ranges::find(copy->visits, copy->component, &Visit::component);
    const bool passed_too_often = visit != copy->visits.end() && visit->count >= owed.max_sends;
    if (copy->state == CopyState::error && copy->cause == Cause::loop_detected) {
      // No fan-out here has more than three branches. The scheduler also counts copies that a conflict then undid.
      ended_as_loop |= passed_too_often || before.receipt.family_size + step.children.size() + 3 > owed.max_copies;
    }
    // Reprocessing sends the copy that bears an output's mark to that output again.
    const bool failed_at_forward = std::ranges::count(copy->marks, config::kForward, &FailureMark::output) > 0;
    stage_.require(!failed_at_forward || disk_.rows.at(copy->receipt.sequence).copy.content->delivery,
                   "a reply to #{} is in the Failed Archive in its place", number);
    Stay& stay = stays_[copy->receipt.sequence];
    if (ruling.stays) {
      stay.tries = *ruling.stays;
      stay.not_before = owed.time + ruling.wait;
    } else {
      stay = {{}, owed.time + owed.terms.delay, owed.arrival, stay.touched_by_operator};
    }
    if (copy->component != config::kCallback || copy == step.copy) return;
    stage_.saw("a callback");
    for (const std::string& line : ruling.callback_headers) {
      const bool has_line = copy->content->headers.find(line + "\r\n") != std::string::npos;
      stage_.require(has_line, "the callback of #{} lacks {}", number, line);
    }
  });
  if (ruling.stops_output) stage_.saw("an output that stopped itself");
  stage_.require(step.stops_output == ruling.stops_output, "#{} was wrong about stopping its output", number);
  std::ranges::sort(places);
  if (ended_as_loop) {
    stage_.saw("a loop");
    const auto callbacks = static_cast<size_t>(std::ranges::count(places, config::kCallback));
    return stage_.require(ruling.callback_headers.empty() || callbacks == 1, "#{} has no callback", number);
  }
  stage_.require(places == ruling.places, "#{} went to [{}], not to [{}]", number, fmt::join(places, " "),
                 fmt::join(ruling.places, " "));
}

// The scheduler may give a copy back, move it to another destination, or find that it cannot be sent.
void Referee::check_step_without_attempt(const Copy& copy, const Before& before) {
  if (place_of(copy) == before.component) return;
  const bool output_went =
      std::ranges::any_of(all_setups_, [&](const Setup& setup) { return !setup.graph->find(before.component); });
  stage_.saw(before.damaged ? "a damaged copy" : "a copy whose output was removed");
  stage_.require(copy.state == CopyState::error && (before.damaged || output_went), "#{} left {} for no reason",
                 copy.receipt.sequence, before.component);
}

void Referee::on_lull(Instant until, const std::function<bool(const std::string&)>& is_stopped) {
  if (until <= last_activity_ + kLongestLull) return;
  // An ordered output waits for its first copy.
  std::map<std::string_view, const Copy*> firsts;
  const auto check = [&](const Copy& copy) {
    const Instant free_from = std::max(copy.due, traffic_.free_from(*setups_.back().graph, copy));
    stage_.require(free_from == kNever || until <= free_from + kLongestLull,
                   "#{} is due at {}, and nothing wakes for it", copy.receipt.sequence, copy.component);
  };
  for (const auto& [number, row] : disk_.rows) {
    const Copy& copy = row.copy;
    if (copy.state != CopyState::pending || copy.receipt.awaits_turn || is_stopped(copy.component)) continue;
    if (!is_ordered(setups_.back(), copy.component)) {
      check(copy);
    } else if (const Copy*& first = firsts[copy.component]; !first || copy.queue_time() < first->queue_time()) {
      first = &copy;
    }
  }
  for (const auto& [output, copy] : firsts) check(*copy);
}

void Referee::on_end() {
  on_exit(true);
  for (const MessageId& id : acknowledged_) {
    stage_.require(disk_.rows.contains(id.sequence) != removed_.contains(id.sequence), "#{} is lost", id.sequence);
  }
  for (const auto& [number, row] : disk_.rows) {
    stage_.require(row.copy.state != CopyState::pending, "#{} never ended", number);
    stage_.require(std::ranges::all_of(row.copy.marks, &FailureMark::archived), "#{} is left in a Failed Queue",
                   number);
  }
}

}  // namespace safegate::simulation
