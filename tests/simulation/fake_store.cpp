#include "simulation/fake_store.h"

#include "simulation/twin.h"

namespace safegate::simulation {

FakeStore::FakeStore(Stage& stage, Disk& disk, Twin* twin, Referee& referee, uint32_t number, Doorbell& shard)
    : stage_(stage),
      disk_(disk),
      twin_(twin),
      referee_(referee),
      number_(number),
      shard_(shard),
      slowest_(stage.one_of<Duration>({50us, 1ms, 30ms})) {}

std::vector<engine::WaitingLane> FakeStore::waiting_at_start() {
  std::vector<engine::WaitingLane> lanes = disk_.reopen(number_);
  if (twin_ != nullptr) twin_->waiting(number_, lanes);
  return lanes;
}

void FakeStore::commit(std::unique_ptr<engine::Batch> batch) {
  stage_.require(!std::exchange(committing_, true), "a commit began before the last was answered");
  begin(std::move(batch));
}

void FakeStore::take(std::unique_ptr<engine::Take> take) {
  stage_.require(++takes_ <= kMaxTakes, "too many takes are unanswered");
  begin(std::move(take));
}

void FakeStore::begin(Request request) {
  const auto shared = std::make_shared<Request>(std::move(request));
  stage_.after(stage_.up_to(slowest_), Stage::Owner::process, [this, shared] {
    std::visit([this](auto& each) { carry_out(*each); }, *shared);
    stage_.after(stage_.up_to(slowest_), Stage::Owner::process, [this, shared] {
      answers_.push_back(std::move(*shared));
      shard_.ring();
    });
  });
}

void FakeStore::carry_out(engine::Batch& batch) {
  batch.written = disk_.room != Disk::Room::none;
  if (!batch.written) {
    stage_.trace("store {} cannot write {} steps", number_, batch.steps.size());
    stage_.saw("a failed commit");
    for (engine::Step& step : batch.steps) step.verdict = engine::Verdict::full;
    return;
  }
  engine::Batch for_twin = twin_ != nullptr ? twin_->translate(batch) : engine::Batch{};
  for (engine::Step& step : batch.steps) {
    const Referee::Before before = referee_.before(step);
    step.verdict = disk_.apply(number_, step, stage_.now, batch.woken);
    referee_.on_written(step, before);
  }
  for (const engine::Switch& change : batch.switches) {
    if (change.kind == engine::Switch::Kind::stop) disk_.stopped.insert(change.component);
    if (change.kind == engine::Switch::Kind::start) disk_.stopped.erase(change.component);
  }
  if (twin_ != nullptr) twin_->commit(number_, std::move(for_twin), batch);
}

void FakeStore::carry_out(engine::Take& take) {
  disk_.fill(number_, take);
  if (twin_ != nullptr) twin_->take(number_, take);
  stage_.trace("store {} reads {} for {} {}", number_, take.copies.size(), take.lane.component, take.lane.destination);
}

void FakeStore::poll(Listener& listener) {
  for (; !answers_.empty(); answers_.pop_front()) {
    referee_.note_activity();
    if (auto* take = std::get_if<std::unique_ptr<engine::Take>>(&answers_.front())) {
      stage_.trace("store {} answers for {} {}", number_, (*take)->lane.component, (*take)->lane.destination);
      --takes_;
      listener.on_taken(std::move(*take));
      continue;
    }
    auto& batch = std::get<std::unique_ptr<engine::Batch>>(answers_.front());
    stage_.trace("store {} answers a commit", number_);
    for (const engine::Step& step : batch->steps) {
      const auto row = disk_.rows.find(step.copy->receipt.sequence);
      if (row != disk_.rows.end()) row->second.answered_version = row->second.copy.receipt.version;
    }
    committing_ = false;
    listener.on_committed(std::move(batch));
  }
}

}  // namespace safegate::simulation
