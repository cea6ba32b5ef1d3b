#include "simulation/shadow_store.h"

#include <stdexcept>
#include <tuple>

namespace safegate::simulation {
namespace {

using engine::CommitResult;
using engine::Mutation;

auto essence_of(const Copy& copy) {
  return std::tuple(
      std::tie(copy.suffix, copy.component, copy.destination, copy.attempts, copy.due, copy.rank, copy.expires,
               copy.order_key, copy.owner, copy.flow_limits, copy.marks, copy.content->headers, copy.content->body),
      copy.events.size(), copy.visits.size(), copy.properties.size(), copy.content->delivery.has_value());
}

}  // namespace

void ShadowStore::reopen(uint32_t stores, const std::set<std::string>& stopped) {
  writers_.clear();
  folder_.reset();
  auto folder = store::DataFolder::open(scratch_.path("data"), stores);
  if (!folder) throw std::runtime_error(folder.error().message);
  folder_ = std::move(*folder);
  space_.emplace(folder_->descriptor(), stores, store::Settings{});
  ++run_;
  for (uint32_t number = 0; number < stores; ++number) {
    writers_.emplace_back(folder_->store(number), *space_, sim_, run_, [](const auto& task) { task(); });
  }
  const std::vector<std::string> names = folder_->stopped_components();
  sim_.require(std::set(names.begin(), names.end()) == stopped, "the real stores differ on what is stopped");
}

std::unique_ptr<Copy> ShadowStore::translate(const Copy& copy) const {
  auto real = std::make_unique<Copy>(copy);
  real->id = ids_.at(copy.id.sequence);
  real->handle.sequence = sequences_.at(copy.handle.sequence);
  real->handle.content_owner = content_owners_.at(copy.handle.content_owner);
  return real;
}

engine::WriteBatch ShadowStore::translate(const engine::WriteBatch& batch) const {
  engine::WriteBatch real{.control_changes = batch.control_changes, .parked = batch.parked};
  for (const Mutation& mutation : batch.mutations) {
    real.mutations.push_back({.kind = mutation.kind,
                              .copy = translate(*mutation.copy),
                              .dedup = mutation.dedup,
                              .output = mutation.output,
                              .counted_as = mutation.counted_as,
                              .stops_output = mutation.stops_output});
    for (const auto& child : mutation.children) real.mutations.back().children.push_back(translate(*child));
  }
  return real;
}

void ShadowStore::commit(uint32_t store, engine::WriteBatch translated, engine::WriteBatch& answer) {
  // The real disk is not short of room when the simulated one is.
  engine::WriteBatch real{.control_changes = std::move(translated.control_changes),
                          .parked = std::move(translated.parked)};
  std::vector<const Mutation*> answers;
  for (size_t i = 0; i < answer.mutations.size(); ++i) {
    if (answer.mutations[i].commit_result == CommitResult::full) continue;
    real.mutations.push_back(std::move(translated.mutations[i]));
    answers.push_back(&answer.mutations[i]);
  }
  writers_[store].commit(real);
  answer.woken = std::move(real.woken);
  answer.first_parked = real.first_parked;
  for (size_t i = 0; i < answers.size(); ++i) {
    const Mutation& mutation = real.mutations[i];
    const Copy& expected = *answers[i]->copy;
    sim_.require(mutation.commit_result == answers[i]->commit_result, "the real store gave #{} the verdict {}",
                 expected.handle.sequence, static_cast<int>(mutation.commit_result));
    if (!sim_.fault.empty()) return;
    if (mutation.commit_result == CommitResult::duplicate) {
      sim_.cover("a repeat in a real store");
      sim_.require(mutation.copy->id == ids_.at(expected.id.sequence), "the real store gave a repeat another id");
    }
    if (mutation.commit_result != CommitResult::stored || mutation.kind == Mutation::Kind::remove) continue;
    learn(*mutation.copy, expected);
    for (size_t child = 0; child < mutation.children.size(); ++child) {
      learn(*mutation.children[child], *answers[i]->children[child]);
    }
  }
}

void ShadowStore::learn(const Copy& real, const Copy& answer) {
  sequences_.emplace(answer.handle.sequence, real.handle.sequence);
  content_owners_.emplace(answer.handle.content_owner, real.handle.content_owner);
  ids_.emplace(answer.id.sequence, real.id);
  if (real.handle.awaits_predecessor) sim_.cover("a line in a real store");
  const auto rest_of = [](const StorageHandle& each) {
    return std::tie(each.version, each.copy_group_size, each.awaits_predecessor);
  };
  sim_.require(real.id == ids_.at(answer.id.sequence) && rest_of(real.handle) == rest_of(answer.handle),
               "the real store gave #{} another receipt", answer.handle.sequence);
}

void ShadowStore::fetch(uint32_t store, const engine::Fetch& answer) {
  // The two stores count bytes differently, so the number of copies stands in for the limit on bytes.
  const auto copies = static_cast<uint32_t>(answer.copies.size());
  engine::Fetch real{answer.lane, answer.until, copies, kGiB};
  store::read_copies(folder_->store(store), writers_[store].plan_fetch(real), real);
  sim_.require(real.copies.size() == copies && real.next == answer.next, "the real store has another queue at {} {}",
               answer.lane.component, answer.lane.destination);
  for (size_t i = 0; i < copies && sim_.fault.empty(); ++i) {
    const Copy& copy = *real.copies[i];
    const Copy& expected = *answer.copies[i];
    learn(copy, expected);
    sim_.require(!copy.damaged && copy.handle.sequence == sequences_.at(expected.handle.sequence) &&
                     essence_of(copy) == essence_of(expected),
                 "the real store read something else for #{}", expected.handle.sequence);
  }
}

std::vector<engine::WaitingLane> ShadowStore::waiting_at_start(uint32_t store) {
  std::vector<engine::WaitingLane> lanes = writers_[store].waiting_at_start();
  if (!lanes.empty()) sim_.cover("a real store that was reopened with work");
  return lanes;
}

}  // namespace safegate::simulation
