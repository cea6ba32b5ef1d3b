#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "cluster/replica/replica_store.h"
#include "cluster/work/work_store.h"
#include "cluster_simulation/broker_client.h"
#include "cluster_simulation/delivery_checker.h"
#include "cluster_simulation/replica_checker.h"
#include "shard/scheduler.h"
#include "simulation/simulated_disk.h"
#include "store/location.h"
#include "store/space_allocator.h"

namespace safegate::simulation {

// What all nodes of one seed share. The world owns it.
struct Surroundings {
  Surroundings(SimulationContext& context, std::string scratch_folder);

  SimulationContext& sim;
  const std::string folder;
  const Faults faults;
  const Setup setup;
  const uint64_t generation_bytes;
  // Each machine has a `history` of its own.
  const store::Settings storage;
  std::mt19937_64 disk_random;
  FakeBroker broker{sim};
  DeliveryChecker deliveries{sim, setup, faults};
  ReplicaChecker replicas{sim};
};

// What outlasts a node's process. The world owns it.
struct Machine {
  Machine(Surroundings& surroundings, uint64_t own_number);

  // Puts empty stores in the place of any that the machine has.
  void replace_disk(Surroundings& surroundings);

  const uint64_t number;
  const std::string name;
  const SkewedClock clock;
  NetworkPath path;
  store::Settings storage;
  std::vector<store::StoreLocation> stores;
  std::vector<std::shared_ptr<SimulatedDisk>> disks;
  // The gateway runs without [cluster] for now.
  bool is_alone = false;
  // The disk may have messages from that time which the cluster lacks.
  bool has_own_messages = false;
};

// One run of a gateway: the real schedulers, replica, work stores and writers, all on the test's thread. The world owns
// it, and destroys it to simulate a crash or an exit.
class SimulatedNode {
 public:
  SimulatedNode(Surroundings& surroundings, Machine& machine);

  // Runs an iteration of each loop that has work. Returns the time of the next.
  Instant turn();

  // Each of these reaches its scheduler in the next iteration.
  void accept(const DeliveryChecker::KnownMessage& message);
  void submit(std::vector<engine::Mutation> mutations);
  void submit(const engine::ControlChange& change);
  // Makes the work stores give a message that they hold to the history or the log.
  void settle(const MessageId& id);

  void on_cut();
  void wind_down();
  bool is_winding_down() const { return is_winding_down_; }
  bool is_at_rest() const;
  bool is_ready() const { return replica_ != nullptr && replica_->status().why_not_ready.load() == nullptr; }
  bool is_stopped(std::string_view name) { return limits_.is_stopped(name); }
  const std::string& name() const { return machine_.name; }
  ClockReading now() const { return machine_.clock.read(); }
  bool has_pending() const;
  std::optional<Message> find(const MessageId& id) const;
  const store::Database& replica() const { return *databases_.front(); }

 private:
  class Receiver;

  struct Shard {
    explicit Shard(const SkewedClock& clock) : loop(clock) {}

    SimulatedLoop loop;
    shard::SendBudget budget{256};
    engine::ShardMetrics metrics;
    std::shared_ptr<shard::OpenOutputs> routes;
    std::vector<shard::Scheduler*> schedulers;
  };

  void add_shard();
  std::vector<std::unique_ptr<engine::Store>> open_local_stores();
  void join(std::vector<std::unique_ptr<engine::Store>> local_stores);
  void add_scheduler(Shard& shard, std::unique_ptr<engine::Store> store);
  cluster::LoopContext context_on(Shard& shard);
  std::vector<std::string> stopped() const;
  void on_written(uint32_t store);

  Surroundings& surroundings_;
  SimulationContext& sim_;
  Machine& machine_;
  const uint64_t run_;
  const Descriptor file_;
  std::vector<std::unique_ptr<store::Database>> databases_;
  std::optional<store::SpaceAllocator> space_;
  std::deque<Shard> shards_;
  shard::SharedLimits limits_;
  std::deque<BrokerClient> clients_;
  std::deque<cluster::PacketCodec> codecs_;
  std::vector<std::unique_ptr<engine::Store>> stores_;
  // In a cluster the first is the replica's, and each of the others is a shard's work store's.
  std::deque<shard::Scheduler> schedulers_;
  cluster::Replica* replica_ = nullptr;
  std::vector<cluster::WorkStore*> work_stores_;
  bool is_winding_down_ = false;
  bool was_ready_ = false;
  bool was_leader_ = false;
};

}  // namespace safegate::simulation
