#pragma once

#include <array>
#include <map>
#include <set>
#include <vector>

#include "cluster/broker/queues.h"
#include "cluster/broker_message.h"

namespace safegate::cluster {

// A delivery that has not been acknowledged. The broker still has it, and hands it to another node if this one dies.
struct UnackedDelivery {
  enum class State : uint8_t {
    busy,     // It waits for the broker or the disk.
    ready,    // Its lane may fetch it when it is due.
    fetched,  // Its lane has it.
  };

  QueueId queue = 0;
  uint64_t tag = 0;
  BrokerMessage broker_message;
  Instant since;
  uint64_t bytes = 0;
  State state = State::busy;
  bool is_recalled = false;
  // For a delivery from kDead, why the broker dropped it from its own queue.
  std::string death;
};

// A node's unacknowledged deliveries, each under a number that is never reused and serves as the copy's storage handle.
// The BrokerStore owns it; call it only on the first shard's thread.
class UnackedDeliveries {
 public:
  using Number = uint64_t;

  Number add(UnackedDelivery unacked);
  // Returns null if the delivery has gone.
  UnackedDelivery* find(Number number);
  void remove(Number number);
  // Forgets all deliveries, and recalls every lane that has any.
  void clear();

  void make_ready(Number number);
  void make_busy(Number number);
  // Asks the delivery's lane to give it back, unless its attempt has started.
  void recall(UnackedDelivery& unacked);
  void fill(engine::Fetch& fetch);

  // The deliveries come oldest first.
  const std::map<Number, UnackedDelivery>& all() const { return all_; }
  size_t held_of(QueueId queue) const { return counts_[queue]; }
  // Returns the bytes of the deliveries that no lane has, from this queue and the others of its kind. The few of the
  // partitions and the wait queues are not counted.
  uint64_t idle_bytes(QueueId queue) const { return idle_bytes_[kind_of(queue)]; }

  // BrokerStore::poll() passes these on to the scheduler.
  std::vector<engine::WaitingLane> offers;
  std::vector<engine::LaneName> recalls;

 private:
  using ReadySet = std::set<std::pair<Instant, Number>>;

  // The component, the destination, the sender and the flow.
  using Name = std::array<std::string, 4>;

  static Name name_of(const engine::LaneName& lane) {
    return {lane.component, lane.destination, lane.owner.sender, lane.owner.flow};
  }
  static size_t kind_of(QueueId queue) { return !is_overflow_queue(queue) ? 0 : is_for_the_stuck(queue) ? 1 : 2; }
  void set_state(UnackedDelivery& unacked, UnackedDelivery::State state);
  void count_bytes(const UnackedDelivery& unacked, int sign);

  std::map<Number, UnackedDelivery> all_;
  Number last_number_ = 0;
  std::map<Name, ReadySet> ready_by_lane_;
  std::array<size_t, kQueues> counts_{};
  std::array<uint64_t, 3> idle_bytes_{};
};

}  // namespace safegate::cluster
