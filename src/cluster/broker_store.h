#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <set>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "cluster/replicated_state.h"
#include "cluster/unacked_deliveries.h"
#include "engine/destination.h"
#include "engine/lane_map.h"

namespace safegate::cluster {

// An engine::Store on RabbitMQ. A mutation publishes what follows from a delivery, and the delivery is acknowledged
// once all of that is confirmed. The first Shard owns it, and it runs on that shard's loop. Other threads may call only
// why_not_ready() and is_catching_up().
class BrokerStore final : public engine::Store, private BrokerClient::Observer {
 public:
  // All of these must outlive it.
  struct Dependencies {
    net::Loop& loop;
    const Settings& settings;
    engine::MutationSink& own_store;
    std::function<bool()> is_own_store_full;
    net::Resolver& resolver;
  };

  BrokerStore(Dependencies deps, const Streams::StartOptions& start);

  std::vector<engine::WaitingLane> waiting_at_start() override { return {}; }
  void commit(std::unique_ptr<engine::WriteBatch> batch) override;
  void fetch(std::unique_ptr<engine::Fetch> fetch) override;
  void poll(Listener& listener, bool takes_batch) override;
  void wind_down() override;
  bool is_settled() const override;

  std::optional<std::string_view> why_not_ready() const { return client_.why_not_ready(); }
  bool is_catching_up() const { return client_.is_catching_up(); }

  // These carry out operators' requests. `done` is called when the broker has answered, and may never be.
  void apply_control(const std::string& component, engine::ControlChange::Kind kind, ReplicatedState::Done done);
  void cancel(const MessageId& id, const std::string& suffix, ReplicatedState::Done done);
  void count_in_broker(std::function<void(uint64_t)> done);
  // Returns this node's unacknowledged deliveries, counted by key, output and sender. The key is empty for those
  // that have no destination, or no flow.
  std::vector<engine::Backlog> held(engine::BacklogOrder order) const;

 private:
  using Done = ReplicatedState::Done;
  using Number = UnackedDeliveries::Number;

  // The broker ends a session that holds a delivery for 30 minutes. An attempt may take kLongestAttempt after this.
  static constexpr Duration kLongestHold = 5min;

  // A message that follows from a mutation, kept until the broker has confirmed it.
  struct PendingPublish {
    BrokerMessage broker_message;
    QueueId queue;
    Done done;
    Instant since;
  };
  struct PendingAccept;
  // What is known of one queue's refusals.
  struct RefusalState {
    // How many of `refused_` are for this queue. Nothing overtakes them.
    size_t waiting = 0;
    // The queue's latest answer was a refusal.
    bool has_refused = false;
    Instant last_taken;
    Instant log_from;
  };

  // broker_store.cpp: mutations.
  OnCommitResult await_commit_result(engine::Mutation& mutation);
  void end_batch();
  void accept(engine::Mutation& mutation);
  void accept_if_first(std::vector<BrokerMessage> broker_messages, const TimedClaim& claim,
                       const OnCommitResult& answer);
  void advance(engine::Mutation& mutation);
  void change_for_operator(engine::Mutation& mutation);
  // Returns false if this node has already changed that version of the copy.
  bool note_first_change(const Copy& copy);
  void send_on(std::vector<BrokerMessage> broker_messages, Done done);
  void keep_copy(Copy copy);

  // publishing.cpp: broker messages on their way into queues. A `done` with an argument learns whether they are safe.
  void offer(const BrokerMessage& broker_message, QueueId queue, std::function<void(bool)> done);
  void publish_new(std::vector<BrokerMessage> broker_messages, std::function<void(bool)> done);
  void offer_new(const std::shared_ptr<PendingAccept>& pending,
                 const std::vector<std::shared_ptr<PendingPublish>>& copies);
  void publish(BrokerMessage broker_message, QueueId queue, Done done);
  void publish(const std::shared_ptr<PendingPublish>& outgoing);
  void publish_later(const std::shared_ptr<PendingPublish>& outgoing);
  void publish_refused();
  void give_up_unless_repeat(const std::shared_ptr<PendingPublish>& outgoing);
  std::string refusal_by(QueueId queue) const;
  void give_up(Copy copy, const std::string& detail, Done done);

  // consuming.cpp: deliveries.
  void on_connected() override;
  void on_delivery(BrokerDelivery&& delivery) override;
  void on_legacy_count() override;
  void on_disconnected() override;
  void start_reading();
  void end_waits();
  void screen(Number number);
  void place(Number number);
  void pass_on(Number number, std::vector<BrokerMessage> broker_messages);
  void keep_first(Number number);
  void move_to(Number number, QueueId queue);
  bool waits_for_its_output(Number number);
  void end_rest();
  void acknowledge(Number number);
  void on_cancelled(const MessageId& id);

  // flow_control.cpp: windows and overflow queues.
  bool has_room_for(const BrokerDelivery& delivery);
  void widen_windows();
  bool is_in_the_way(const UnackedDelivery& unacked) const;
  void make_room();

  Dependencies deps_;
  BrokerClient client_;
  LocalWriter local_writer_;
  ReplicatedState replicated_state_;
  UnackedDeliveries unacked_;
  MessageId last_id_;
  bool is_reading_ = false;
  bool is_winding_down_ = false;
  // Counts the deliveries that are between the commit of their mutation and their acknowledgement.
  size_t mutations_under_way_ = 0;
  std::vector<Number> resting_;
  // The deliveries that the node holds from the wait queues.
  std::vector<Number> waiting_;
  std::vector<std::shared_ptr<PendingPublish>> refused_;
  std::array<RefusalState, kProbe> refusals_;
  std::array<uint64_t, kFirstPartition> usual_bytes_{};
  // When each lane last sent a copy.
  std::unordered_map<engine::LaneName, Instant, engine::LaneKey::Hash> last_sent_;

  std::unique_ptr<engine::WriteBatch> batch_;
  uint64_t batch_number_ = 0;
  size_t commit_results_owed_ = 0;
  Instant batch_began_;
  std::unique_ptr<engine::WriteBatch> committed_;
  std::vector<std::unique_ptr<engine::Fetch>> fetched_;
  // The copies that operators have lately changed through this node: their id, and their identity's key and version.
  std::set<std::tuple<MessageId, uint64_t, uint32_t>> changed_;
  std::deque<decltype(changed_)::iterator> changed_by_age_;
  std::vector<std::function<void(uint64_t)>> counting_, counting_next_;

  Timer batch_timeout_{[this] { end_batch(); }};
  Timer rest_{[this] { end_rest(); }};
  Timer making_room_{[this] { make_room(); }};
  // Setting this forces another loop iteration, since the scheduler may already have run in this one.
  Timer wake_loop_{[] {}};
};

}  // namespace safegate::cluster
