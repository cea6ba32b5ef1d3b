#include "simulation/simulated_process.h"

#include <algorithm>

namespace safegate::simulation {

class SimulatedProcess::FakeOutput final : public engine::Output {
 public:
  FakeOutput(SimulatedProcess& process, Shard& shard, const config::Graph& graph, const config::Component& component)
      : process_(process), shard_(shard), graph_(graph), component_(component) {}

  void send(engine::Attempt& attempt) override {
    process_.checker_.on_send(attempt.copy(), process_.is_stopped(component_.name));
    check_bounds(attempt.copy());
    ++process_.attempts_in_flight_;
    const FakeNetwork::PlannedOutcome planned = process_.network_.decide(component_, attempt.copy());
    if (!planned.delay) return finish(attempt, planned.outcome);
    if (component_.type == "http" && process_.sim_.chance(20)) {
      process_.sim_.cover("an attempt that let go of its body");
      attempt.release_body();
    }
    process_.sim_.after(*planned.delay, SimulationContext::Lifetime::process,
                        [this, &attempt, outcome = planned.outcome] {
                          shard_.inbox.push_back([this, &attempt, outcome] { finish(attempt, outcome); });
                        });
  }

 private:
  void check_bounds(const Copy& started) const {
    using shard::SendBudget;
    const SendBudget& budget = shard_.budget;
    process_.sim_.require(budget.in_flight().count <= budget.sockets(), "a shard has too many sockets");
    process_.sim_.require(budget.in_flight().bytes - shard::footprint(started) < 2 * SendBudget::kInFlightBytes,
                          "a shard has too many bytes in flight");
  }

  // The routes in force decide what follows, unless they lack this output.
  void finish(engine::Attempt& attempt, engine::Outcome outcome) {
    const config::Graph& present = *shard_.routes.back()->graph;
    process_.checker_.on_finish(present.find(component_.name) ? present : graph_, attempt.copy(), outcome);
    --process_.attempts_in_flight_;
    attempt.finish(std::move(outcome));
  }

  SimulatedProcess& process_;
  Shard& shard_;
  const config::Graph& graph_;
  const config::Component& component_;
};

SimulatedProcess::SimulatedProcess(SimulationContext& sim, FakeDisk& disk, ShadowStore* shadow,
                                   InvariantChecker& checker, FakeNetwork& network, const Setup& setup, uint32_t shards,
                                   uint32_t stores, uint32_t sockets)
    : sim_(sim),
      checker_(checker),
      network_(network),
      reserved_bytes_(sim.one_of<uint64_t>({0, 0, 1, 2}) * (shard::SendBudget::kWaitingBytes / 2)) {
  checker.on_setup(setup);
  shared_limits_.configure(*setup.graph, setup.destinations);
  for (const std::string& component : disk.stopped) shared_limits_.set_stopped(component, true);
  for (uint32_t i = 0; i < shards; ++i) {
    Shard& shard = shards_.emplace_back(sim.now, sockets);
    shard.budget.waiting_bytes = reserved_bytes_;
    open_routes(shard, setup);
  }
  for (uint32_t number = 0; number < stores; ++number) {
    Shard& shard = shard_of(number);
    const shard::Scheduler::Dependencies deps{sim,
                                              shard.timers,
                                              shard.notifier,
                                              shard.budget,
                                              shared_limits_,
                                              shard.metrics,
                                              sim.one_of<uint64_t>({1, kKiB, kMiB})};
    FakeStore& store = stores_.emplace_back(sim, disk, shadow, checker, number, shard.notifier);
    shard.schedulers.push_back(&schedulers_.emplace_back(deps, store, shard.routes.back()));
  }
}

SimulatedProcess::~SimulatedProcess() { sim_.forget_process(); }

void SimulatedProcess::open_routes(Shard& shard, const Setup& setup) {
  auto routes = std::make_shared<shard::OpenOutputs>();
  routes->graph = setup.graph;
  for (const auto& [name, component] : setup.graph->components) {
    if (component.role != config::Role::output) continue;
    routes->outputs[name] = std::make_unique<FakeOutput>(*this, shard, *setup.graph, component);
  }
  shard.routes.push_back(std::move(routes));
}

bool SimulatedProcess::turn() {
  std::vector<Shard*> ready;
  for (Shard& shard : shards_) {
    shard.awake |= shard.notifier.consume() || !shard.inbox.empty() || shard.timers.next_wake() <= sim_.now;
    if (shard.awake) ready.push_back(&shard);
  }
  if (ready.empty()) return false;
  Shard& shard = *ready[sim_.below(ready.size())];
  for (const auto& event : std::exchange(shard.inbox, {})) event();
  shard.timers.advance(sim_.now);
  shard.notifier.consume();
  shard.awake = false;
  for (shard::Scheduler* scheduler : shard.schedulers) shard.awake |= scheduler->turn();
  return true;
}

Instant SimulatedProcess::next_timer() {
  Instant next = kNever;
  for (Shard& shard : shards_) next = std::min(next, shard.timers.next_wake());
  return next;
}

void SimulatedProcess::submit(std::shared_ptr<Content> content, const engine::EnqueueOptions& enqueue_options,
                              const engine::Placement& placement) {
  const auto store = enqueue_options.is_keyed() ? placement.store_for(enqueue_options)
                                                : static_cast<uint32_t>(sim_.below(schedulers_.size()));
  shard_of(store).inbox.push_back([this, store, enqueue_options, content = std::move(content)] {
    schedulers_[store].accept(content, enqueue_options, checker_,
                              checker_.on_submitted(*shard_of(store).routes.back()->graph, *content, enqueue_options));
  });
}

void SimulatedProcess::submit(engine::Mutation mutation) {
  const uint32_t store = mutation.copy->id.store;
  shard_of(store).inbox.push_back([this, store, shared = std::make_shared<engine::Mutation>(std::move(mutation))] {
    shared->commit_listener = &checker_;
    shared->request_id = checker_.on_operator_request();
    schedulers_[store].submit(std::move(*shared));
  });
}

void SimulatedProcess::apply_control(const std::string& component, engine::ControlChange::Kind kind) {
  shard_of(0).inbox.push_back([this, component, kind] {
    schedulers_[0].submit(
        engine::ControlChange{component, kind, &checker_, checker_.on_control_change(component, kind)});
  });
}

void SimulatedProcess::reload(const Setup& setup) {
  checker_.on_setup(setup);
  shared_limits_.configure(*setup.graph, setup.destinations);
  for (Shard& shard : shards_) {
    shard.inbox.push_back([this, &shard, setup] {
      open_routes(shard, setup);
      for (shard::Scheduler* scheduler : shard.schedulers) scheduler->configure(shard.routes.back());
    });
  }
}

void SimulatedProcess::wind_down() {
  for (shard::Scheduler& scheduler : schedulers_) scheduler.wind_down();
}

bool SimulatedProcess::is_stopped(const std::string& name) { return shared_limits_.is_stopped(name); }

bool SimulatedProcess::at_rest() const { return std::ranges::all_of(schedulers_, &shard::Scheduler::at_rest); }

bool SimulatedProcess::waits_for_nothing() const {
  return attempts_in_flight_ == 0 && std::ranges::none_of(stores_, &FakeStore::busy);
}

void SimulatedProcess::check_that_nothing_is_held() const {
  for (const Shard& shard : shards_) {
    const shard::SendBudget& budget = shard.budget;
    sim_.require(budget.waiting_bytes == reserved_bytes_ && budget.in_flight().count + budget.in_flight().bytes == 0,
                 "a shard's budget did not come back");
  }
  sim_.require(lanes_in_memory() == 0, "a lane with no copies stayed in memory");
}

size_t SimulatedProcess::lanes_in_memory() const {
  size_t lanes = 0;
  for (const shard::Scheduler& scheduler : schedulers_) lanes += scheduler.lanes_in_memory();
  return lanes;
}

}  // namespace safegate::simulation
