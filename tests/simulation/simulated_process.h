#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "engine/placement.h"
#include "shard/scheduler.h"
#include "simulation/fake_network.h"
#include "simulation/fake_store.h"

namespace safegate::simulation {

// One run of the gateway: real schedulers on simulated shards, all on the test's thread. The World owns it, and
// destroys it to simulate a crash or an exit.
class SimulatedProcess {
 public:
  // A shard runs a loop iteration only when a real one would, so a wake-up that is lost stays lost.
  struct Shard {
    Shard(Instant start, uint32_t sockets) : timers(start), budget(sockets) {}

    TimerWheel timers;
    EventNotifier notifier;
    shard::SendBudget budget;
    engine::ShardMetrics metrics;
    // The events from its sockets and from operators that wait for its next loop iteration.
    std::vector<std::function<void()>> inbox;
    bool awake = true;
    std::vector<std::shared_ptr<const shard::OpenOutputs>> routes;  // The last table is the one in force.
    std::vector<shard::Scheduler*> schedulers;
  };

  SimulatedProcess(SimulationContext& sim, FakeDisk& disk, ShadowStore* shadow, InvariantChecker& checker,
                   FakeNetwork& network, const Setup& setup, uint32_t shards, uint32_t stores, uint32_t sockets);
  ~SimulatedProcess();

  // Runs one loop iteration of a random shard that has work. Returns false if none has.
  bool turn();
  Instant next_timer();

  // Each of these reaches its shard in that shard's next loop iteration.
  void submit(std::shared_ptr<Content> content, const engine::EnqueueOptions& enqueue_options,
              const engine::Placement& placement);
  void submit(engine::Mutation mutation);
  void apply_control(const std::string& component, engine::ControlChange::Kind kind);
  void reload(const Setup& setup);

  void wind_down();
  bool at_rest() const;
  // Reports whether every attempt, commit and fetch has been answered.
  bool waits_for_nothing() const;
  // `name` is an output's name, a destination's origin or a flow's key.
  bool is_stopped(const std::string& name);
  void check_that_nothing_is_held() const;
  size_t lanes_in_memory() const;

 private:
  class FakeOutput;

  Shard& shard_of(uint32_t store) { return shards_[store % shards_.size()]; }
  void open_routes(Shard& shard, const Setup& setup);

  SimulationContext& sim_;
  InvariantChecker& checker_;
  FakeNetwork& network_;
  // The bytes that other lanes are assumed to hold, which brings the limits on memory within reach of a few messages.
  uint64_t reserved_bytes_;
  size_t attempts_in_flight_ = 0;
  std::deque<Shard> shards_;
  shard::SharedLimits shared_limits_;
  std::deque<FakeStore> stores_;
  std::deque<shard::Scheduler> schedulers_;
};

}  // namespace safegate::simulation
