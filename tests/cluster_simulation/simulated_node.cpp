#include "cluster_simulation/simulated_node.h"

#include <fcntl.h>

#include <algorithm>
#include <filesystem>

#include "cluster/replica/apply.h"
#include "cluster_simulation/threadless_store.h"
#include "store/external_index.h"
#include "store/recovery.h"
#include "store/snapshot.h"

namespace safegate::simulation {

Surroundings::Surroundings(SimulationContext& context, std::string scratch_folder)
    : sim(context),
      folder(std::move(scratch_folder)),
      faults(sim.one_of({Faults::none, Faults::none, Faults::crashes, Faults::crashes, Faults::outages, Faults::outages,
                         Faults::outages, Faults::lost_writes})),
      setup(cluster_setup(sim)),
      generation_bytes(sim.one_of<uint64_t>({2 * kKiB, 8 * kKiB, 64 * kKiB})),
      storage{.max_size = 16 * kMiB,
              .error_retention = sim.chance(20) ? std::optional<Duration>(3s) : std::nullopt,
              .erase_within = sim.one_of<Duration>({3s, 9s, 20s})},
      disk_random(sim.below(UINT64_MAX)) {}

Machine::Machine(Surroundings& surroundings, uint64_t own_number)
    : number(own_number),
      name(fmt::format("node{}", number)),
      clock{surroundings.sim, surroundings.sim.up_to(100h),
            surroundings.sim.up_to(surroundings.sim.one_of<Duration>({1ms, 100ms, 3s}))},
      storage(surroundings.storage) {
  SimulationContext& sim = surroundings.sim;
  path = {sim.one_of<Duration>({200us, 2ms, 10ms}), surroundings.faults >= Faults::outages ? 1500ms : 50ms};
  storage.history = sim.one_of<Duration>({0s, 2s, 1h, 1h});
  replace_disk(surroundings);
}

void Machine::replace_disk(Surroundings& surroundings) {
  stores.clear();
  disks.clear();
  for (uint32_t store = 0, count = surroundings.sim.one_of({1, 1, 2}); store < count; ++store) {
    const store::StoreLocation& location = stores.emplace_back(
        store::StoreLocation{.number = store,
                             .folder = fmt::format("{}/{}-{}", surroundings.folder, name, store),
                             .disk = disks.emplace_back(std::make_shared<SimulatedDisk>(surroundings.disk_random)),
                             .map_bytes = 64 * kMiB});
    std::filesystem::remove_all(location.folder);
    std::filesystem::create_directory(location.folder);
    create_store(location);
  }
}

class SimulatedNode::Receiver final : public engine::Output {
 public:
  Receiver(SimulatedNode& node, SimulatedLoop& loop) : node_(node), loop_(loop) {}

  void send(engine::Attempt& attempt) override {
    DeliveryChecker& checker = node_.surroundings_.deliveries;
    const DeliveryChecker::Reply reply = checker.on_send(attempt.copy(), node_.machine_.name);
    if (node_.sim_.chance(20)) attempt.release_body();
    loop_.after(reply.delay, [this, &checker, &attempt, reply = reply]() mutable {
      const bool is_leased =
          node_.replica_ != nullptr && node_.replica_->membership().is_leased(cluster::CopyVersion::of(attempt.copy()));
      if (is_leased) node_.sim_.cover("an attempt under a lease");
      checker.on_finish(attempt.copy(), reply.outcome);
      attempt.finish(std::move(reply.outcome));
    });
  }

 private:
  SimulatedNode& node_;
  SimulatedLoop& loop_;
};

// The allocator is given a file in place of a folder, so that it sets no real disk space aside.
SimulatedNode::SimulatedNode(Surroundings& surroundings, Machine& machine)
    : surroundings_(surroundings),
      sim_(surroundings.sim),
      machine_(machine),
      run_(sim_.below(UINT64_MAX)),
      file_(::open(machine.stores.front().index_path().c_str(), O_RDONLY | O_CLOEXEC)) {
  for (const store::StoreLocation& location : machine.stores) databases_.push_back(recover_database(location));
  space_.emplace(file_.get(), databases_.size(), machine.storage);
  limits_.configure(*surroundings.setup.graph, surroundings.setup.destinations);
  for (const std::string& name : stopped()) limits_.set_stopped(name, true);
  for (int left = machine.is_alone ? 1 : sim_.one_of({1, 2}); left > 0; --left) add_shard();
  if (!machine.is_alone) {
    join(open_local_stores());
    return;
  }
  for (auto& store : open_local_stores()) add_scheduler(shards_.front(), std::move(store));
}

void SimulatedNode::add_shard() {
  Shard& shard = shards_.emplace_back(machine_.clock);
  shard.routes = std::make_shared<shard::OpenOutputs>();
  shard.routes->graph = surroundings_.setup.graph;
  for (const auto& [name, component] : shard.routes->graph->components) {
    if (component.role == config::Role::output)
      shard.routes->outputs[name] = std::make_unique<Receiver>(*this, shard.loop);
  }
}

std::vector<std::unique_ptr<engine::Store>> SimulatedNode::open_local_stores() {
  std::vector<std::unique_ptr<engine::Store>> stores;
  const auto slowest = sim_.one_of<Duration>({100us, 2ms, 20ms, 300ms});
  for (uint32_t number = 0; number < databases_.size(); ++number) {
    stores.push_back(std::make_unique<ThreadlessStore>(ThreadlessStore::Dependencies{
        sim_, shards_.front().loop, machine_.clock, *databases_[number], *space_, run_,
        number == 0 && !machine_.is_alone, slowest, [this, number] { on_written(number); }}));
  }
  return stores;
}

void SimulatedNode::on_written(uint32_t store) {
  // An allocator stays full for a while by the real clock, which would spoil a replay.
  if (space_->full()) space_.emplace(file_.get(), databases_.size(), machine_.storage);
  if (store == 0 && !machine_.is_alone) surroundings_.replicas.compare(replica(), machine_.name);
}

cluster::LoopContext SimulatedNode::context_on(Shard& shard) {
  return {machine_.clock, shard.loop.timers, [&loop = shard.loop](Done task) { loop.post(std::move(task)); },
          clients_.emplace_back(sim_, surroundings_.broker, shard.loop, machine_.path),
          codecs_.emplace_back(machine_.clock, store::Keyring())};
}

void SimulatedNode::join(std::vector<std::unique_ptr<engine::Store>> local_stores) {
  Shard& first = shards_.front();
  const auto constrains = [this](const engine::LaneKey& lane) { return limits_.constrains(lane); };
  cluster::ReplicaContext context{
      .loop = context_on(first),
      .in_background = [this, &first](Done task) { first.loop.after(sim_.up_to(30ms), std::move(task)); },
      .node = machine_.name,
      .run = run_,
      .space = *space_,
      .stopped = [this] { return stopped(); },
      .constrains = constrains,
      .take_admitted = [] { return TextMap<uint64_t>(); },
      .on_admitted_elsewhere = [](const TextMap<uint64_t>&) {},
      .on_documents_changed = [](const std::vector<std::string>&) {},
      .generation_bytes = surroundings_.generation_bytes};
  for (const auto& database : databases_) context.databases.push_back(database.get());
  auto replica_store = std::make_unique<cluster::ReplicaStore>(std::move(context), std::move(local_stores), run_ >> 18);
  replica_ = &replica_store->replica();
  add_scheduler(first, std::move(replica_store));
  for (Shard& shard : shards_) {
    auto store = std::make_unique<cluster::WorkStore>(context_on(shard), *replica_, constrains, sim_.below(1ULL << 46));
    work_stores_.push_back(store.get());
    add_scheduler(shard, std::move(store));
  }
}

void SimulatedNode::add_scheduler(Shard& shard, std::unique_ptr<engine::Store> store) {
  const shard::Scheduler::Dependencies deps{machine_.clock, shard.loop.timers, shard.loop.notifier,
                                            shard.budget,   limits_,           shard.metrics};
  shard.schedulers.push_back(&schedulers_.emplace_back(deps, *stores_.emplace_back(std::move(store)), shard.routes));
}

std::vector<std::string> SimulatedNode::stopped() const {
  const store::Transaction txn(replica());
  return cluster::stopped_in(txn, store::Counters(txn));
}

Instant SimulatedNode::turn() {
  bool has_run = false;
  Instant next = kNever;
  for (Shard& shard : shards_) {
    next = std::min(next, shard.loop.next_turn());
    if (shard.loop.next_turn() > sim_.now) continue;
    has_run = true;
    shard.loop.begin_turn();
    for (shard::Scheduler* scheduler : shard.schedulers) {
      if (scheduler->turn()) shard.loop.wake();
    }
    if (std::ranges::any_of(shard.schedulers, &shard::Scheduler::needs_turn)) shard.loop.wake();
  }
  if (!has_run || replica_ == nullptr) return next;
  if (std::exchange(was_ready_, is_ready()) != is_ready())
    sim_.trace("{}: {}", machine_.name, is_ready() ? "ready" : replica_->status().why_not_ready.load());
  if (const bool leads = replica_->status().leads; std::exchange(was_leader_, leads) != leads)
    sim_.trace("{} {}", machine_.name, leads ? "leads" : "no longer leads");
  if (is_ready() && std::exchange(machine_.has_own_messages, false)) sim_.cover("an offer");
  return next;
}

void SimulatedNode::accept(const DeliveryChecker::KnownMessage& message) {
  size_t shard = 0, scheduler = 0;
  if (machine_.is_alone) {
    const std::string& key = message.options.order_key;
    scheduler = (key.empty() ? message.number : static_cast<uint64_t>(key.front())) % schedulers_.size();
  } else if (message.options.is_plain()) {
    shard = sim_.below(shards_.size());
    scheduler = 1 + shard;
  }
  shards_[shard].loop.post([this, scheduler, &message] {
    DeliveryChecker& checker = surroundings_.deliveries;
    schedulers_[scheduler].accept(checker.content_of(message), message.options, checker, message.number);
  });
}

void SimulatedNode::submit(std::vector<engine::Mutation> mutations) {
  shards_.front().loop.post([this, shared = std::make_shared<decltype(mutations)>(std::move(mutations))] {
    for (engine::Mutation& mutation : *shared) schedulers_.front().submit(std::move(mutation));
  });
}

void SimulatedNode::submit(const engine::ControlChange& change) {
  shards_.front().loop.post([this, change] { schedulers_.front().submit(change); });
}

void SimulatedNode::settle(const MessageId& id) {
  for (size_t shard = 0; shard < work_stores_.size(); ++shard)
    shards_[shard].loop.post([store = work_stores_[shard], id] { store->settle(id, [] {}); });
}

void SimulatedNode::on_cut() {
  for (BrokerClient& client : clients_) client.on_cut();
}

void SimulatedNode::wind_down() {
  is_winding_down_ = true;
  for (shard::Scheduler& scheduler : schedulers_) scheduler.wind_down();
  for (Shard& shard : shards_) shard.loop.wake();
}

bool SimulatedNode::is_at_rest() const { return std::ranges::all_of(schedulers_, &shard::Scheduler::at_rest); }

bool SimulatedNode::has_pending() const {
  return std::ranges::any_of(databases_, [](const auto& database) {
    const store::Counters counters{store::Transaction(*database)};
    return std::ranges::any_of(counters.components(), [](const auto& each) { return each.second.totals.queued > 0; });
  });
}

std::optional<Message> SimulatedNode::find(const MessageId& id) const {
  if (id.store < databases_.size()) {
    const store::Transaction txn(*databases_[id.store]);
    std::optional<Message> own = store::Snapshot(txn).message(id.sequence, engine::ReadDepth::whole);
    if (own && own->root().id == id) return own;
  }
  return store::read_external_message(store::Transaction(replica()), id, engine::ReadDepth::whole);
}

}  // namespace safegate::simulation
