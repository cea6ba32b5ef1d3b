#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cluster/work/held_messages.h"
#include "cluster/work/replica_link.h"
#include "cluster/work/work_publisher.h"
#include "engine/message_reader.h"

namespace safegate::cluster {

// An engine::Store for the messages that can be delivered at once. They pass through the work queues to any shard of
// any node, which runs each in memory, from its first hop to its last, and then stores it as history. A message that
// fails, must wait or takes too long is handed over to the log instead, whole. Each Shard owns one; call it only on
// that shard's thread.
class WorkStore final : public engine::Store, private Broker::Observer {
 public:
  // Tells whether a lane is stopped, or has limits that only the leader can keep.
  using Constrains = std::function<bool(const engine::LaneKey&)>;

  // The replica must outlive every call. The sequences of new messages' ids begin at `first_sequence`.
  WorkStore(LoopContext context, Replica& replica, Constrains constrains, uint64_t first_sequence);

  std::vector<engine::WaitingLane> waiting_at_start() override { return {}; }
  size_t max_batches() const override { return 8; }
  void commit(std::unique_ptr<engine::WriteBatch> batch) override;
  void fetch(std::unique_ptr<engine::Fetch> fetch) override;
  void poll(Listener& listener, bool takes_batch) override;
  void wind_down() override;
  bool is_settled() const override;

  // These are for operators, and cover the messages that neither the history nor the log has yet. The first waits
  // for one that is being stored, and then gives nothing.
  void find(const MessageId& id, const std::function<void(std::optional<Message>)>& done);
  // Calls back once the history or the log has the message, or at once if it is not here.
  void settle(const MessageId& id, Done done);
  // Calls back once what this shard's channels have been given is here, or at once if the shard is not reading.
  void after_arrivals(const Done& done) { readers_.empty() || is_paused_ ? done() : context_.broker.flush(done); }
  // Calls back once the history or the log has all that is here after those arrivals.
  void after_stored(const Done& done);
  // Calls back once the node's counts have all that this shard has done.
  void after_counted(const Done& done) { link_.has_history() ? link_.after_history(done) : done(); }
  void add_to(engine::Totals& totals) const;
  bool has_just_published(const MessageId& id) const { return publisher_.has_just_published(id); }

 private:
  using Place = ReadyCopies::Messages::iterator;

  void on_connected() override;
  void on_disconnected() override;
  void start_reading();
  void stop_reading_without_log();
  void on_delivery(Broker::Reader reader, Broker::Delivery&& delivery);
  void hold(Message message, const std::shared_ptr<UnackedBatch>& batch, bool is_repeat);

  Place place_of(const MessageId& id);
  bool must_wait(const Copy& copy);
  void place(Place place, size_t from, size_t changed);
  void store_health(const engine::Mutation& mutation);
  engine::CommitResult advance(engine::Mutation& mutation);
  void advance_leased(Place place, const engine::Mutation& mutation);
  void end(Place place);
  void leave(Place place);
  void leave_all();
  void hand_over(Listener& listener);
  void withdraw(Listener& listener, const std::vector<uint64_t>& numbers);
  void release(uint64_t number);
  void acknowledge(const UnackedBatch& batch);
  void review();
  void pace_reading();
  void wake_loop();

  const LoopContext context_;
  const Constrains constrains_;
  ReplicaLink link_;
  WorkPublisher publisher_;
  ReadyCopies::Messages messages_;
  uint64_t last_number_ = 0;
  ReadyCopies ready_{messages_};
  std::vector<std::unique_ptr<engine::Fetch>> fetched_;
  // The messages that have copies to withdraw from the scheduler.
  std::vector<uint64_t> leaving_;
  // The lane that was last asked about in this turn, and whether it is constrained.
  std::optional<std::pair<engine::LaneName, bool>> last_lane_;

  bool has_started_ = false;
  bool has_declared_ = false;
  std::vector<Broker::Reader> readers_;
  size_t unacked_batches_ = 0;
  uint64_t unacked_bytes_ = 0;
  bool is_paused_ = false;
  bool is_winding_down_ = false;
  // The acknowledgements so far, and how many of them the broker is known to have read.
  uint64_t acknowledged_ = 0;
  uint64_t flushed_ = 0;
  const Instant began_ = context_.now();
  Instant reviewed_;
  Instant had_log_;
  Timer reviewing_{[this] { review(); }};
  // Setting this forces another turn of the loop, since the scheduler may already have run in this one.
  Timer wake_loop_{[] {}};
};

}  // namespace safegate::cluster
