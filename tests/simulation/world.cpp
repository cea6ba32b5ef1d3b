#include "simulation/world.h"

#include <algorithm>
#include <optional>

#include "engine/action_plan.h"
#include "simulation/shadow_store.h"
#include "simulation/simulated_process.h"

namespace safegate::simulation {
namespace {

using Lifetime = SimulationContext::Lifetime;

constexpr uint64_t kMaxSteps = 300'000;

class World {
 public:
  World(SimulationContext& sim, bool with_real_stores)
      : sim_(sim), shadow_(with_real_stores ? std::make_unique<ShadowStore>(sim) : nullptr) {}

  void run() {
    start();
    const Duration traffic = sim_.one_of<Duration>({1ms, 100ms, 5s});
    for (uint64_t left = 1 + sim_.below(16); left > 0; --left) {
      sim_.after(sim_.up_to(traffic), Lifetime::world, [this] {
        const engine::EnqueueOptions enqueue_options = random_options(sim_, options_percent_);
        if (process_) process_->submit(random_content(sim_), enqueue_options, placement_);
      });
    }
    sim_.after(traffic + sim_.up_to(10s), Lifetime::world, [this] { calm_down(); });
    // Each seed leaves out some kinds of disruption, so that the others can pile up.
    for (const Disruption disruption :
         {&World::crash, &World::shut_down, &World::reload, &World::fill_disk, &World::damage,
          &World::stop_or_start_any, &World::pause, &World::act, &World::act}) {
      if (sim_.chance(50)) disruptions_.push_back(disruption);
    }

    for (uint64_t steps = 0; sim_.fault.empty() && step(); ++steps) sim_.require(steps < kMaxSteps, "it never ends");
    if (!sim_.fault.empty()) return;
    process_->check_that_nothing_is_held();
    checker_.on_end();
  }

 private:
  using Disruption = void (World::*)();

  // Advances the simulation by one event or loop iteration, and returns false when nothing is left. Disruptions are
  // drawn for each call and not by the clock, so most of them come when the gateway is busy.
  bool step() {
    sim_.now += sim_.up_to(20us);
    if (process_ && !disruptions_.empty() && disruptions_left_ > 0 && sim_.chance(disruption_percent_)) {
      --disruptions_left_;
      (this->*disruptions_[sim_.below(disruptions_.size())])();
    }
    if (winding_down_ && process_->at_rest()) exit(true);

    const bool event_is_due = sim_.next_event() <= sim_.now;
    if (!(event_is_due && sim_.chance(50)) && process_ && process_->turn()) return true;
    if (event_is_due) {
      sim_.run_next_event();
      return true;
    }
    const Instant next = std::min(sim_.next_event(), process_ ? process_->next_timer() : kNever);
    if (process_ && !winding_down_ && process_->waits_for_nothing()) {
      checker_.on_idle(next, [this](const std::string& output) { return process_->is_stopped(output); });
    }
    if (next == kNever) return false;
    sim_.now = next;
    return true;
  }

  void start() {
    const auto shards = static_cast<uint32_t>(1 + sim_.below(3));
    if (shards < stores_) sim_.cover("a start on fewer shards");
    if (stores_ == 0) placement_ = {shards, sim_.below(1000)};
    stores_ = std::max(stores_, shards);
    if (shadow_) shadow_->reopen(stores_, disk_.stopped);
    if (!setup_.graph || sim_.chance(15)) change_setup();
    sim_.trace("start on {} shards", shards);
    process_.emplace(sim_, disk_, shadow_.get(), checker_, network_, setup_, shards, stores_,
                     sim_.one_of({2U, 8U, 4096U}));
  }

  void exit(bool at_rest) {
    sim_.trace("{}", at_rest ? "exit" : "crash");
    process_.reset();
    winding_down_ = false;
    checker_.on_exit(at_rest);
    sim_.after(1ms + sim_.up_to(sim_.one_of<Duration>({1ms, 2s})), Lifetime::world, [this] { start(); });
  }

  void change_setup() {
    setup_ = random_setup(sim_, setup_.graph.get());
    for (const char* name : {"a", "b", "c", "d", "e"}) {
      const config::Component* output = setup_.graph->find(name);
      if (output) sim_.trace("output {}: {}{}", name, output->type, output->ordered ? ", ordered" : "");
    }
  }

  void crash() { exit(false); }

  void shut_down() {
    sim_.trace("wind down");
    winding_down_ = true;
    process_->wind_down();
  }

  void reload() {
    sim_.trace("reload");
    change_setup();
    process_->reload(setup_);
  }

  void fill_disk() {
    disk_.room = sim_.one_of({FakeDisk::FreeSpace::none, FakeDisk::FreeSpace::none_for_intake});
    sim_.after(sim_.up_to(sim_.one_of<Duration>({5ms, 1500ms})), Lifetime::world,
               [this] { disk_.room = FakeDisk::FreeSpace::plenty; });
  }

  void damage() {
    if (disk_.rows.empty()) return;
    std::next(disk_.rows.begin(), sim_.below(disk_.rows.size()))->second.copy.damaged = true;
  }

  void stop_or_start_any() { stop_or_start(random_output_name(sim_)); }
  void pause() {
    const Owner owner = all_owners()[sim_.below(all_owners().size())];
    stop_or_start(owner.flow.empty() || sim_.chance(50) ? random_origin(sim_) : engine::flow_key(owner));
  }

  void stop_or_start(const std::string& name) {
    const bool stop = sim_.chance(50);
    sim_.trace("{} {}", stop ? "stop" : "start", name);
    process_->apply_control(name, stop ? engine::ControlChange::Kind::stop : engine::ControlChange::Kind::start);
  }

  // An operator reads a message, and the mutations reach its shard a little later.
  void act() {
    const std::vector<MessageId>& ids = checker_.acknowledged();
    if (ids.empty()) return;
    const Message message = disk_.read(ids[sim_.below(ids.size())]);
    if (message.copies.empty()) return;
    engine::Action action{.kind = static_cast<engine::Action::Kind>(sim_.below(8))};
    action.to = random_output_name(sim_);
    const bool edits = action.kind == engine::Action::Kind::edit || sim_.chance(10);
    if (edits && sim_.chance(50)) action.body = "edited";
    if (edits && sim_.chance(30)) action.target = action.target_origin = random_origin(sim_);
    const std::string& suffix = message.copies[sim_.below(message.copies.size())].suffix;
    auto plan = engine::plan_action(*setup_.graph, action, message, {message.root().id, suffix}, sim_.read());
    if (!plan) return;
    sim_.trace("action {} on #{}{}", static_cast<int>(action.kind), message.root().id.sequence, suffix);
    const auto shared = std::make_shared<engine::ActionPlan>(std::move(*plan));
    sim_.after(sim_.up_to(1ms), Lifetime::process, [this, shared] {
      for (auto& change : shared->changes) process_->submit(std::move(change.mutation));
    });
  }

  // Ends the disruptions, and then restarts whatever is stopped, every few seconds, until every copy has ended.
  void calm_down() {
    disruptions_left_ = 0;
    network_.heal();
    // In the first round, an operator's last mutations may still be on their way.
    if (std::exchange(calm_, true) && process_ && process_->at_rest() && !disk_.has_pending()) return;
    std::vector<std::string> names{"a", "b", "c", "d", "e", "forward", kOrigins[0], kOrigins[1], kOrigins[2]};
    for (const Owner& owner : all_owners()) names.push_back(engine::flow_key(owner));
    for (const std::string& name : names) {
      if (process_ && process_->is_stopped(name)) process_->apply_control(name, engine::ControlChange::Kind::start);
    }
    sim_.require(sim_.now < SimulationContext::kStart + 30min, "it never ends");
    sim_.after(3s, Lifetime::world, [this] { calm_down(); });
  }

  SimulationContext& sim_;
  FakeDisk disk_;
  std::unique_ptr<ShadowStore> shadow_;
  InvariantChecker checker_{sim_, disk_};
  FakeNetwork network_{sim_};
  Setup setup_;
  uint32_t stores_ = 0;
  engine::Placement placement_;
  unsigned options_percent_ = sim_.one_of({0, 30, 90});
  std::optional<SimulatedProcess> process_;
  bool winding_down_ = false;
  bool calm_ = false;
  std::vector<Disruption> disruptions_;
  uint64_t disruptions_left_ = sim_.one_of({2, 6, 20});
  unsigned disruption_percent_ = sim_.one_of({1, 3, 10});
};

}  // namespace

Report simulate(uint64_t seed, Options options, CoverageCounts& coverage) {
  SimulationContext sim(seed, options.with_trace_text, coverage);
  try {
    World(sim, options.with_real_stores).run();
  } catch (const std::exception& error) {
    sim.require(false, "it threw {}", error.what());
  }
  return {std::move(sim.fault), std::move(sim.trace_text)};
}

}  // namespace safegate::simulation
