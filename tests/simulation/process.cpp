#include "simulation/process.h"

#include <algorithm>

namespace safegate::simulation {

class Process::FakeOutput final : public engine::Output {
 public:
  FakeOutput(Process& process, Shard& shard, const config::Graph& graph, const config::Component& component)
      : process_(process), shard_(shard), graph_(graph), component_(component) {}

  void send(engine::Attempt& attempt) override {
    process_.referee_.on_send(attempt.copy(), process_.is_stopped(component_.name));
    process_.stage_.require(shard_.budget.flying.count <= shard_.budget.sockets, "a shard has too many sockets");
    ++process_.attempts_in_flight_;
    const Network::Fate fate = process_.network_.decide(component_, attempt.copy());
    if (!fate.delay) return finish(attempt, fate.outcome);
    process_.stage_.after(*fate.delay, Stage::Owner::process, [this, &attempt, outcome = fate.outcome] {
      shard_.inbox.push_back([this, &attempt, outcome] { finish(attempt, outcome); });
    });
  }

 private:
  // The routes in force decide what follows, unless they lack this output.
  void finish(engine::Attempt& attempt, engine::Outcome outcome) {
    const config::Graph& present = *shard_.routes.back()->graph;
    process_.referee_.on_finish(present.find(component_.name) ? present : graph_, attempt.copy(), outcome);
    --process_.attempts_in_flight_;
    attempt.finish(std::move(outcome));
  }

  Process& process_;
  Shard& shard_;
  const config::Graph& graph_;
  const config::Component& component_;
};

Process::Process(Stage& stage, Disk& disk, Twin* twin, Referee& referee, Network& network, const Setup& setup,
                 uint32_t shards, uint32_t stores)
    : stage_(stage),
      referee_(referee),
      network_(network),
      ballast_(stage.one_of<uint64_t>({0, 0, 1, 2}) * (shard::Budget::kWaitingBytes / 2)) {
  referee.on_setup(setup);
  commons_.configure(*setup.graph, setup.destinations);
  for (const std::string& component : disk.stopped) commons_.set_stopped(component, true);
  for (uint32_t i = 0; i < shards; ++i) {
    Shard& shard = shards_.emplace_back(stage.now);
    shard.budget.sockets = stage.one_of({2, 8, 4096});
    shard.budget.waiting_bytes = ballast_;
    open_routes(shard, setup);
  }
  for (uint32_t number = 0; number < stores; ++number) {
    Shard& shard = shard_of(number);
    const shard::Scheduler::Surroundings around{stage,        shard.timers, shard.doorbell,
                                                shard.budget, commons_,     shard.metrics};
    FakeStore& store = stores_.emplace_back(stage, disk, twin, referee, number, shard.doorbell);
    shard.schedulers.push_back(&schedulers_.emplace_back(around, store, shard.routes.back()));
  }
}

Process::~Process() { stage_.forget_process(); }

void Process::open_routes(Shard& shard, const Setup& setup) {
  auto routes = std::make_shared<shard::Routes>();
  routes->graph = setup.graph;
  for (const auto& [name, component] : setup.graph->components) {
    if (component.role != config::Role::output) continue;
    routes->outputs[name] = std::make_unique<FakeOutput>(*this, shard, *setup.graph, component);
  }
  shard.routes.push_back(std::move(routes));
}

bool Process::turn() {
  std::vector<Shard*> ready;
  for (Shard& shard : shards_) {
    shard.awake |= shard.doorbell.answer() || !shard.inbox.empty() || shard.timers.next_wake() <= stage_.now;
    if (shard.awake) ready.push_back(&shard);
  }
  if (ready.empty()) return false;
  Shard& shard = *ready[stage_.below(ready.size())];
  for (const auto& event : std::exchange(shard.inbox, {})) event();
  shard.timers.advance(stage_.now);
  shard.doorbell.answer();
  shard.awake = false;
  for (shard::Scheduler* scheduler : shard.schedulers) shard.awake |= scheduler->turn();
  return true;
}

Instant Process::next_timer() {
  Instant next = kNever;
  for (Shard& shard : shards_) next = std::min(next, shard.timers.next_wake());
  return next;
}

void Process::submit(std::shared_ptr<Content> content, const engine::Terms& terms, const engine::Placement& placement) {
  const auto store =
      terms.is_keyed() ? placement.store_for(terms) : static_cast<uint32_t>(stage_.below(schedulers_.size()));
  shard_of(store).inbox.push_back([this, store, terms, content = std::move(content)] {
    schedulers_[store].accept(content, terms, referee_,
                              referee_.on_submitted(*shard_of(store).routes.back()->graph, *content, terms));
  });
}

void Process::submit(engine::Step step) {
  const uint32_t store = step.copy->id.store;
  shard_of(store).inbox.push_back([this, store, shared = std::make_shared<engine::Step>(std::move(step))] {
    shared->waiter = &referee_;
    shared->ticket = referee_.on_operator_request();
    schedulers_[store].submit(std::move(*shared));
  });
}

void Process::flip(const std::string& component, engine::Switch::Kind kind) {
  shard_of(0).inbox.push_back([this, component, kind] {
    schedulers_[0].submit(engine::Switch{component, kind, &referee_, referee_.on_switch(component, kind)});
  });
}

void Process::reload(const Setup& setup) {
  referee_.on_setup(setup);
  commons_.configure(*setup.graph, setup.destinations);
  for (Shard& shard : shards_) {
    shard.inbox.push_back([this, &shard, setup] {
      open_routes(shard, setup);
      for (shard::Scheduler* scheduler : shard.schedulers) scheduler->configure(shard.routes.back());
    });
  }
}

void Process::wind_down() {
  for (shard::Scheduler& scheduler : schedulers_) scheduler.wind_down();
}

bool Process::is_stopped(const std::string& name) {
  return engine::is_origin(name) ? commons_.destination(name, stage_.now)->paused : commons_.component(name).stopped;
}

bool Process::at_rest() const { return std::ranges::all_of(schedulers_, &shard::Scheduler::at_rest); }

bool Process::waits_for_nothing() const {
  return attempts_in_flight_ == 0 && std::ranges::none_of(stores_, &FakeStore::busy);
}

void Process::check_that_nothing_is_held() const {
  for (const Shard& shard : shards_) {
    const shard::Budget& budget = shard.budget;
    stage_.require(budget.waiting_bytes == ballast_ && budget.flying.count + budget.flying.bytes == 0 &&
                       budget.doubtful.count + budget.doubtful.bytes == 0,
                   "a shard's budget did not come back");
  }
}

}  // namespace safegate::simulation
