#include "cluster_simulation/cluster_world.h"

#include <algorithm>

#include "cluster_simulation/operators.h"

namespace safegate::simulation {
namespace {

constexpr size_t kMostMachines = 4;
constexpr Duration kLongestCalm = 3min, kStopGrace = 25s;

class ClusterWorld {
 public:
  ClusterWorld(SimulationContext& sim, const std::string& folder) : sim_(sim), surroundings_(sim, folder) {}

  void run() {
    sim_.trace("the faults are of kind {}", static_cast<int>(surroundings_.faults));
    for (int left = sim_.one_of({2, 2, 3}); left > 0; --left) add_machine();
    repeat(sim_.one_of<Duration>({150ms, 400ms}), &ClusterWorld::send);
    repeat(sim_.one_of<Duration>({200ms, 1s, 5s}), &ClusterWorld::operate);
    repeat(sim_.one_of<Duration>({2s, 6s}), &ClusterWorld::disrupt);
    after(calm_from_ - sim_.now, [this] { calm_down(); });
    while (!is_over_ && sim_.fault.empty()) step();
  }

 private:
  struct Host {
    Host(Surroundings& surroundings, uint64_t number) : machine(surroundings, number) {}

    Machine machine;
    std::unique_ptr<SimulatedNode> node;
    Instant grace_ends;
  };

  void step() {
    while (sim_.next_event() <= sim_.now) sim_.run_next_event();
    Instant next = kNever;
    for (Host& host : hosts_) {
      if (!host.node) continue;
      next = std::min(next, host.node->turn());
      if (host.node->is_winding_down() && (host.node->is_at_rest() || sim_.now >= host.grace_ends)) exit(host);
    }
    sim_.now = std::max(std::min(next, sim_.next_event()), sim_.now + 10us);
  }

  void after(Duration wait, Done action) { sim_.after(wait, SimulationContext::Lifetime::world, std::move(action)); }

  void repeat(Duration longest_pause, void (ClusterWorld::*action)()) {
    after(sim_.up_to(longest_pause), [=, this] {
      if (sim_.now >= calm_from_) return;
      (this->*action)();
      repeat(longest_pause, action);
    });
  }

  Host& any_host() { return hosts_[sim_.below(hosts_.size())]; }
  static bool is_serving(const Host& host) { return host.node && !host.node->is_winding_down(); }

  std::vector<SimulatedNode*> ready_nodes() const {
    std::vector<SimulatedNode*> nodes;
    for (const Host& host : hosts_) {
      if (is_serving(host) && host.node->is_ready()) nodes.push_back(host.node.get());
    }
    return nodes;
  }

  void add_machine() {
    Host& host = hosts_.emplace_back(surroundings_, hosts_.size() + 1);
    host.machine.is_alone = host.machine.has_own_messages = sim_.chance(30);
    start(host);
    if (!host.machine.is_alone) return;
    for (int left = 4; left > 0; --left) send_to(host);
    after(sim_.up_to(3s), [this, &host] { stop(host); });
  }

  void start(Host& host) {
    sim_.trace("{} starts{}", host.machine.name, host.machine.is_alone ? " alone" : "");
    for (const auto& disk : host.machine.disks) disk->refuse_one_in(0);
    host.node = std::make_unique<SimulatedNode>(surroundings_, host.machine);
  }

  void stop(Host& host) {
    if (!is_serving(host)) return;
    sim_.trace("{} winds down", host.machine.name);
    host.grace_ends = sim_.now + kStopGrace;
    host.node->wind_down();
  }

  void exit(Host& host) {
    sim_.trace("{} exits", host.machine.name);
    sim_.require(sim_.now < host.grace_ends || surroundings_.faults >= Faults::outages, "{} does not come to rest",
                 host.machine.name);
    end_process(host);
  }

  void end_process(Host& host) {
    host.node.reset();
    host.machine.is_alone = false;
    after(sim_.up_to(sim_.one_of<Duration>({50ms, 2s, 12s})), [this, &host] { start(host); });
  }

  void crash(Host& host) {
    if (!host.node) return;
    // After a power cut nothing tells the broker that the sessions are over.
    const bool cuts_power = sim_.chance(30);
    sim_.trace("{} crashes{}", host.machine.name, cuts_power ? " with its power" : "");
    if (cuts_power) cut_off(host, 10s + 1ms);
    end_process(host);
    for (const auto& disk : host.machine.disks) disk->restart(cuts_power);
    if (!sim_.chance(30) || host.machine.has_own_messages || surroundings_.faults == Faults::lost_writes) return;
    sim_.trace("{} loses its disk", host.machine.name);
    sim_.cover("a lost disk");
    host.machine.replace_disk(surroundings_);
  }

  void cut_off(Host& host, Duration duration) {
    sim_.trace("{} is cut off for {} us", host.machine.name, duration.count());
    host.machine.path.cut_until = std::max(host.machine.path.cut_until, sim_.now + duration);
    if (host.node) host.node->on_cut();
  }

  void fill_disk(Host& host) {
    if (!host.node) return;
    sim_.trace("the disk of {} is full", host.machine.name);
    const std::shared_ptr<SimulatedDisk> disk = host.machine.disks.front();
    disk->refuse_one_in(sim_.one_of({1, 4}));
    after(sim_.up_to(3s), [disk] { disk->refuse_one_in(0); });
  }

  void lose_writes() {
    surroundings_.replicas.on_lost_writes();
    surroundings_.broker.lose_ends_of_streams(sim_.up_to(3s));
  }

  void disrupt() {
    constexpr uint64_t kChoicesByFaults[] = {3, 7, 14, 17};
    const uint64_t choice = sim_.below(kChoicesByFaults[static_cast<size_t>(surroundings_.faults)]);
    Host& host = any_host();
    // A fault is more telling while messages are on their way.
    send();
    after(sim_.up_to(sim_.one_of<Duration>({2ms, 30ms})), [this, choice, &host] {
      if (choice < 1) return hosts_.size() < kMostMachines ? add_machine() : void();
      if (choice < 3) return stop(host);
      if (choice < 7) return crash(host);
      if (choice < 10) return surroundings_.broker.end_any_session();
      if (choice < 12) return cut_off(host, sim_.up_to(sim_.one_of<Duration>({7s, 16s})));
      if (choice < 13) return surroundings_.broker.refuse_work_for(sim_.up_to(3s));
      choice < 14 ? fill_disk(host) : lose_writes();
    });
  }

  void send() { send_to(any_host()); }

  void send_to(Host& host) {
    for (int left = sim_.one_of({1, 1, 2, 5}); left > 0 && is_serving(host); --left)
      host.node->accept(surroundings_.deliveries.next_message(host.machine.number, host.machine.is_alone));
  }

  void operate() {
    const std::vector<SimulatedNode*> nodes = ready_nodes();
    if (nodes.empty()) return;
    const auto any_node = [&]() -> SimulatedNode& { return *nodes[sim_.below(nodes.size())]; };
    if (sim_.chance(80)) return operators_.act(nodes);
    if (sim_.chance(30)) return operators_.stop_or_start(any_node());
    for (int left = sim_.one_of({1, 2}); left > 0; --left) operators_.extend_document(any_node());
  }

  // Returns what the cluster has yet to do, or nothing.
  std::string work_left() {
    const std::vector<SimulatedNode*> nodes = ready_nodes();
    if (nodes.size() < hosts_.size()) return "a node is not ready";
    for (SimulatedNode* node : nodes) {
      if (operators_.start_all(*node)) return node->name() + " has something stopped";
      if (node->has_pending()) return node->name() + " has a pending message";
    }
    return surroundings_.broker.has_work() ? "a work queue is not empty" : "";
  }

  // Heartbeats alone fill no generation soon, so only the streams before the newest are sure to go.
  std::string old_stream() const {
    uint64_t epoch = 0, generation = 0;
    for (const Host& host : hosts_) {
      const cluster::LogPosition position = cluster::Bookmark::read(store::Transaction(host.node->replica())).position;
      std::tie(epoch, generation) = std::max(std::pair(epoch, generation), {position.epoch, position.generation});
    }
    for (const std::string& key : surroundings_.broker.log_streams()) {
      const size_t dot = key.rfind('.');
      const std::pair<uint64_t, uint64_t> place{std::stoull(key.substr(key.rfind('.', dot - 1) + 1)),
                                                std::stoull(key.substr(dot + 1))};
      if (place < std::min(last_busy_, {epoch, generation})) return "the broker still has " + key;
    }
    return "";
  }

  void calm_down() {
    std::string left = work_left();
    if (!left.empty()) quiet_from_ = sim_.now;
    if (left.empty() && sim_.now < quiet_from_ + 2s) {
      const auto position = cluster::Bookmark::read(store::Transaction(hosts_.front().node->replica())).position;
      last_busy_ = {position.epoch, position.generation};
      left = "the last changes are on their way";
    }
    if (left.empty()) left = old_stream();
    sim_.require(sim_.now < calm_from_ + kLongestCalm, "it never ends: {}", left);
    if (!left.empty()) return after(500ms, [this] { calm_down(); });

    for (const Host& host : hosts_) {
      std::set<std::pair<MessageId, std::string>> errors;
      for (const Copy& copy : unfinished_copies(store::Transaction(host.node->replica()))) {
        if (copy.state == CopyState::error) errors.emplace(copy.id, copy.component);
      }
      surroundings_.deliveries.check_all_arrived(surroundings_.storage.error_retention ? nullptr : &errors);
      operators_.check_outcome(*host.node);
    }
    is_over_ = true;
  }

  SimulationContext& sim_;
  Surroundings surroundings_;
  Operators operators_{surroundings_};
  std::deque<Host> hosts_;
  const Instant calm_from_ = sim_.now + sim_.one_of<Duration>({5s, 12s, 25s});
  Instant quiet_from_ = calm_from_;
  // The epoch and the generation in which the work ended.
  std::pair<uint64_t, uint64_t> last_busy_;
  bool is_over_ = false;
};

}  // namespace

void simulate_cluster(SimulationContext& sim, const std::string& folder) {
  try {
    ClusterWorld(sim, folder).run();
  } catch (const std::exception& error) {
    sim.require(false, "it threw {}", error.what());
  }
}

}  // namespace safegate::simulation
