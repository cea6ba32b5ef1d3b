#include "simulation/twin.h"

#include <stdexcept>
#include <tuple>

namespace safegate::simulation {
namespace {

using engine::Step;
using engine::Verdict;

std::map<std::string, Instant> by_lane(const std::vector<engine::WaitingLane>& lanes) {
  std::map<std::string, Instant> firsts;
  for (const engine::WaitingLane& lane : lanes) {
    Instant& first = firsts.try_emplace(lane.name.component + " " + lane.name.destination, kNever).first->second;
    first = std::min(first, lane.first);
  }
  return firsts;
}

auto essence_of(const Copy& copy) {
  return std::tuple(std::tie(copy.suffix, copy.component, copy.destination, copy.attempts, copy.due, copy.rank,
                             copy.expires, copy.order_key, copy.marks, copy.content->headers, copy.content->body),
                    copy.events.size(), copy.visits.size(), copy.properties.size(), copy.content->delivery.has_value());
}

}  // namespace

void Twin::reopen(uint32_t stores, const std::set<std::string>& stopped) {
  writers_.clear();
  folder_.reset();
  auto folder = store::Folder::open(scratch_.path("data"), stores);
  if (!folder) throw std::runtime_error(folder.error().message);
  folder_ = std::move(*folder);
  space_.emplace(folder_->descriptor(), stores, store::Settings{});
  ++run_;
  for (uint32_t number = 0; number < stores; ++number) {
    writers_.emplace_back(folder_->store(number), *space_, stage_, run_);
  }
  const std::vector<std::string> names = folder_->stopped_components();
  stage_.require(std::set(names.begin(), names.end()) == stopped, "the real stores differ on what is stopped");
}

std::unique_ptr<Copy> Twin::translate(const Copy& copy) const {
  auto real = std::make_unique<Copy>(copy);
  real->id = ids_.at(copy.id.sequence);
  real->receipt.sequence = sequences_.at(copy.receipt.sequence);
  real->receipt.content_owner = content_owners_.at(copy.receipt.content_owner);
  return real;
}

engine::Batch Twin::translate(const engine::Batch& batch) const {
  engine::Batch real{.switches = batch.switches};
  for (const Step& step : batch.steps) {
    real.steps.push_back({.kind = step.kind,
                          .copy = translate(*step.copy),
                          .dedup = step.dedup,
                          .output = step.output,
                          .tally = step.tally,
                          .stops_output = step.stops_output});
    for (const auto& child : step.children) real.steps.back().children.push_back(translate(*child));
  }
  return real;
}

void Twin::commit(uint32_t store, engine::Batch translated, const engine::Batch& answer) {
  // The real disk is not short of room when the simulated one is.
  engine::Batch real{.switches = std::move(translated.switches)};
  std::vector<const Step*> answers;
  for (size_t i = 0; i < answer.steps.size(); ++i) {
    if (answer.steps[i].verdict == Verdict::full) continue;
    real.steps.push_back(std::move(translated.steps[i]));
    answers.push_back(&answer.steps[i]);
  }
  writers_[store].commit(real);
  stage_.require(by_lane(real.woken) == by_lane(answer.woken), "the real store woke other lanes");
  for (size_t i = 0; i < answers.size(); ++i) {
    const Step& step = real.steps[i];
    const Copy& expected = *answers[i]->copy;
    stage_.require(step.verdict == answers[i]->verdict, "the real store gave #{} the verdict {}",
                   expected.receipt.sequence, static_cast<int>(step.verdict));
    if (!stage_.fault.empty()) return;
    if (step.verdict == Verdict::duplicate) {
      stage_.saw("a repeat in a real store");
      stage_.require(step.copy->id == ids_.at(expected.id.sequence), "the real store gave a repeat another id");
    }
    if (step.verdict != Verdict::stored || step.kind == Step::Kind::remove) continue;
    learn(*step.copy, expected);
    for (size_t child = 0; child < step.children.size(); ++child) {
      learn(*step.children[child], *answers[i]->children[child]);
    }
  }
}

void Twin::learn(const Copy& real, const Copy& answer) {
  sequences_.emplace(answer.receipt.sequence, real.receipt.sequence);
  content_owners_.emplace(answer.receipt.content_owner, real.receipt.content_owner);
  ids_.emplace(answer.id.sequence, real.id);
  if (real.receipt.awaits_turn) stage_.saw("a line in a real store");
  const auto rest_of = [](const Receipt& each) { return std::tie(each.version, each.family_size, each.awaits_turn); };
  stage_.require(real.id == ids_.at(answer.id.sequence) && rest_of(real.receipt) == rest_of(answer.receipt),
                 "the real store gave #{} another receipt", answer.receipt.sequence);
}

void Twin::take(uint32_t store, const engine::Take& answer) {
  // The two count bytes differently, so the number of copies stands in for that limit.
  const auto copies = static_cast<uint32_t>(answer.copies.size());
  engine::Take real{answer.lane, answer.until, std::max(copies, 1U), kGiB};
  store::read_picks(folder_->store(store), writers_[store].pick(real), real);
  stage_.require(real.copies.size() == copies && real.next == answer.next, "the real store has another queue at {} {}",
                 answer.lane.component, answer.lane.destination);
  for (size_t i = 0; i < copies && stage_.fault.empty(); ++i) {
    const Copy& copy = *real.copies[i];
    const Copy& expected = *answer.copies[i];
    learn(copy, expected);
    stage_.require(!copy.damaged && copy.receipt.sequence == sequences_.at(expected.receipt.sequence) &&
                       essence_of(copy) == essence_of(expected),
                   "the real store read something else for #{}", expected.receipt.sequence);
  }
}

void Twin::waiting(uint32_t store, const std::vector<engine::WaitingLane>& answer) {
  if (!answer.empty()) stage_.saw("a real store that was reopened with work");
  stage_.require(by_lane(writers_[store].waiting()) == by_lane(answer), "the real store starts with other lanes");
}

}  // namespace safegate::simulation
