#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cluster/context.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

// RabbitMQ's quorum queues and streams, as one server that acts at once. The world owns it, and BrokerClients call it
// when their requests arrive.
class FakeBroker {
 public:
  using Broker = cluster::Broker;
  using Session = uint64_t;

  // A request to read a queue.
  struct Subscription {
    Session session = 0;
    Broker::Reader reader = 0;
    uint16_t window = 0;
    uint64_t offset = 0;
    std::function<void(Broker::Delivery)> deliver;
  };

  explicit FakeBroker(SimulationContext& sim) : sim_(sim) {}

  Session open_session(cluster::Done on_ended);
  bool is_open(Session session) const { return sessions_.contains(session); }
  // What the session has not acknowledged goes back to its queues.
  void end_session(Session session);

  void declare(const cluster::Queue& queue);
  std::optional<Broker::Count> count(const cluster::Queue& queue) const;
  void erase(const cluster::Queue& queue);
  Broker::Confirmation publish(const cluster::Queue& queue, std::string bytes);
  void read(const cluster::Queue& queue, Subscription subscription);
  void acknowledge(Session session, Broker::Reader reader, uint64_t tag);
  void cancel(Session session, Broker::Reader reader);
  void close(Session session, Broker::Reader reader);

  // These are the faults.
  void end_any_session();
  void refuse_work_for(Duration duration) { refuses_until_ = sim_.now + duration; }
  // Ends every session, and takes from each stream what it got in so long a time before.
  void lose_ends_of_streams(Duration unsynced);

  bool has_work() const;
  // Returns the keys of the log's streams, snapshots included.
  std::vector<std::string> log_streams() const;

 private:
  struct Stored {
    std::string bytes;
    Instant time;
    bool is_repeat = false;
  };

  struct Consumer : Subscription {
    // A stream's entries stay where they are, so for a stream these are empty.
    std::map<uint64_t, Stored> unacknowledged;
    bool is_cancelled = false;
  };

  struct QueueState {
    cluster::Queue queue;
    std::deque<Stored> messages;
    // The offset of a stream's first entry.
    uint64_t first = 0;
    std::vector<Consumer> consumers;
  };

  void deliver(QueueState& state);
  void close_consumers(const std::function<bool(const Consumer&)>& is_closed);
  std::pair<QueueState*, Consumer*> find(Session session, Broker::Reader reader);

  SimulationContext& sim_;
  std::map<std::string, QueueState> queues_;
  std::map<Session, cluster::Done> sessions_;
  Session last_session_ = 0;
  uint64_t last_tag_ = 0;
  Instant refuses_until_;
};

}  // namespace safegate::simulation
