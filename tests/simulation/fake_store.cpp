#include "simulation/fake_store.h"

#include "simulation/shadow_store.h"

namespace safegate::simulation {

FakeStore::FakeStore(SimulationContext& sim, FakeDisk& disk, ShadowStore* shadow, InvariantChecker& checker,
                     uint32_t number, EventNotifier& shard)
    : sim_(sim),
      disk_(disk),
      shadow_(shadow),
      checker_(checker),
      number_(number),
      shard_(shard),
      slowest_(sim.one_of<Duration>({50us, 1ms, 30ms})),
      max_batches_(sim.one_of<size_t>({1, 2, 16})) {}

std::vector<engine::WaitingLane> FakeStore::waiting_at_start() {
  std::vector<engine::WaitingLane> lanes = disk_.reopen(number_);
  return shadow_ != nullptr ? shadow_->waiting_at_start(number_) : lanes;
}

void FakeStore::commit(std::unique_ptr<engine::WriteBatch> batch) {
  sim_.require(batch->follows_unanswered == (batches_ > 0) && ++batches_ <= max_batches_,
               "too many batches are unanswered");
  if (std::exchange(is_writing_, true)) return queued_.push_back(std::move(batch));
  begin(std::move(batch));
}

void FakeStore::fetch(std::unique_ptr<engine::Fetch> fetch) {
  sim_.require(++fetches_ <= kMaxFetches, "too many takes are unanswered");
  begin(std::move(fetch));
}

void FakeStore::wake(std::unique_ptr<engine::Wakeup> wakeup) {
  sim_.require(!std::exchange(is_waking_, true), "two wakeups are unanswered");
  begin(std::move(wakeup));
}

void FakeStore::begin(Request request) {
  const auto shared = std::make_shared<Request>(std::move(request));
  sim_.after(sim_.up_to(slowest_), SimulationContext::Lifetime::process, [this, shared] {
    std::visit([this](auto& each) { carry_out(*each); }, *shared);
    sim_.after(sim_.up_to(slowest_), SimulationContext::Lifetime::process, [this, shared] {
      answers_.push_back(std::move(*shared));
      shard_.notify();
      if (answers_.back().index() != 0 || !(is_writing_ = !queued_.empty())) return;
      begin(std::move(queued_.front()));
      queued_.pop_front();
    });
  });
}

void FakeStore::carry_out(engine::WriteBatch& batch) {
  if (batch.follows_unanswered) sim_.cover(was_written_ ? "a batch behind another" : "a batch behind one that failed");
  batch.written = was_written_ = disk_.room != FakeDisk::FreeSpace::none && (was_written_ || !batch.follows_unanswered);
  if (!batch.written) {
    sim_.trace("store {} cannot write {} steps", number_, batch.mutations.size());
    sim_.cover("a failed commit");
    for (engine::Mutation& mutation : batch.mutations) mutation.commit_result = engine::CommitResult::full;
    return;
  }
  engine::WriteBatch for_shadow = shadow_ != nullptr ? shadow_->translate(batch) : engine::WriteBatch{};
  for (const engine::WaitingLane& lane : batch.parked) {
    sim_.trace("store {} parks {} {} {}", number_, lane.name.component, lane.name.destination, lane.name.owner.flow);
    batch.first_parked = std::min(batch.first_parked, disk_.park(number_, lane.name));
  }
  for (engine::Mutation& mutation : batch.mutations) {
    const InvariantChecker::PriorState before = checker_.before(mutation);
    mutation.commit_result = disk_.apply(number_, mutation, sim_.now, batch.woken);
    checker_.on_written(mutation, before);
  }
  for (engine::WaitingLane& lane : batch.woken) lane.first = disk_.first_queued(number_, lane.name);
  for (const engine::ControlChange& change : batch.control_changes) {
    if (change.kind == engine::ControlChange::Kind::stop) disk_.stopped.insert(change.component);
    if (change.kind == engine::ControlChange::Kind::start) disk_.stopped.erase(change.component);
  }
  if (shadow_ != nullptr) shadow_->commit(number_, std::move(for_shadow), batch);
}

void FakeStore::carry_out(engine::Fetch& fetch) {
  disk_.fill(number_, fetch);
  if (shadow_ != nullptr) shadow_->fetch(number_, fetch);
  sim_.trace("store {} reads {} for {} {}", number_, fetch.copies.size(), fetch.lane.component, fetch.lane.destination);
}

void FakeStore::carry_out(engine::Wakeup& wakeup) {
  shadow_ != nullptr ? shadow_->wake(number_, wakeup) : disk_.wake(number_, wakeup);
  sim_.trace("store {} wakes {} lanes", number_, wakeup.lanes.size());
  if (!wakeup.lanes.empty()) sim_.cover("a parked lane that came due");
}

void FakeStore::poll(Listener& listener, bool takes_batch) {
  const bool took_batch = takes_batch;
  for (Request& answer : std::exchange(answers_, {})) {
    if (answer.index() == 0 && !std::exchange(takes_batch, false)) {
      answers_.push_back(std::move(answer));
      if (took_batch) shard_.notify();
      continue;
    }
    checker_.note_activity();
    if (auto* fetch = std::get_if<std::unique_ptr<engine::Fetch>>(&answer)) {
      sim_.trace("store {} answers for {} {}", number_, (*fetch)->lane.component, (*fetch)->lane.destination);
      --fetches_;
      listener.on_fetched(std::move(*fetch));
      continue;
    }
    if (auto* wakeup = std::get_if<std::unique_ptr<engine::Wakeup>>(&answer)) {
      is_waking_ = false;
      listener.on_woken(std::move(*wakeup));
      continue;
    }
    auto& batch = std::get<std::unique_ptr<engine::WriteBatch>>(answer);
    sim_.trace("store {} answers a commit", number_);
    for (const engine::Mutation& mutation : batch->mutations) {
      const auto row = disk_.rows.find(mutation.copy->handle.sequence);
      if (row != disk_.rows.end()) row->second.answered_version = row->second.copy.handle.version;
    }
    --batches_;
    listener.on_committed(std::move(batch));
  }
}

}  // namespace safegate::simulation
