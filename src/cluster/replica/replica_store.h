#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <variant>
#include <vector>

#include "cluster/replica/replica.h"
#include "engine/lane_map.h"
#include "engine/store.h"

namespace safegate::cluster {

// The node's first store as its scheduler sees it in a cluster. A mutation goes into the log, and is stored when it
// comes back. Only on the leader does the scheduler get copies to send. The first Shard owns it; call it only on that
// shard's thread.
class ReplicaStore final : public engine::Store, private Replica::Observer {
 public:
  // The sequences of new messages' ids begin after `last_sequence`.
  ReplicaStore(ReplicaContext context, std::vector<std::unique_ptr<engine::Store>> stores, uint64_t last_sequence);

  std::vector<engine::WaitingLane> waiting_at_start() override { return {}; }
  bool is_on_disk() const override { return true; }
  void wake(std::unique_ptr<engine::Wakeup> wakeup) override;
  size_t max_batches() const override { return 8; }
  void commit(std::unique_ptr<engine::WriteBatch> batch) override;
  void fetch(std::unique_ptr<engine::Fetch> fetch) override;
  void poll(Listener& listener, bool takes_batch) override;
  void wind_down() override;
  bool is_settled() const override { return replica_.is_idle(); }

  Replica& replica() { return replica_; }

 private:
  enum class Dispatch : uint8_t {
    off,
    parking,  // The node has become the leader, and parks the lanes that its scheduler has not heard of.
    waking,   // The scheduler has yet to hear of the lanes that are due, whose ranks others must not overtake.
    on,
  };

  struct OpenBatch {
    std::unique_ptr<engine::WriteBatch> batch;
    // The mutations that have gone into the log, each with the index of its entry.
    std::vector<std::pair<engine::Mutation*, size_t>> logged;
    // The bytes that count against senders' quotas until the batch is answered.
    TextMap<uint64_t> quota_bytes;
    Instant began;
    size_t parts_left = 1;
  };

  // A copy that the store holds, though the scheduler does not have it.
  struct SetAside {
    StorageHandle handle;
    CopyVersion copy;
    // The hash of the copy's output if this node lacks that, and otherwise zero.
    uint64_t missing_output = 0;
  };

  // A copy that the scheduler has.
  struct Loan {
    CopyVersion copy;
    bool needs_leader = false;
  };

  struct Recall {};
  struct ExternalCommit {
    engine::WriteBatch batch;
  };
  // What the scheduler is yet to be told. The order matters, since a commit may outdate a copy that another has
  // brought.
  using Notification = std::variant<std::unique_ptr<engine::WriteBatch>, ExternalCommit, Recall,
                                    std::unique_ptr<engine::Fetch>, std::unique_ptr<engine::Wakeup>, Done>;

  void on_leased_outcome(const CopyVersion& copy) override;
  void on_applied(AppliedRecord& applied) override;
  void after_notifications(Done done) override { notify(std::move(done)); }
  void on_leadership(bool leads) override;
  void on_tick() override;
  void on_lanes(std::vector<engine::WaitingLane> woken, Instant first_parked) override;
  void on_fetched(std::unique_ptr<engine::Fetch> fetch) override;
  void on_woken(std::unique_ptr<engine::Wakeup> wakeup) override;

  void add_entries(OpenBatch& open, engine::Mutation& mutation, std::vector<Entry>& entries);
  engine::CommitResult refusal_of(OpenBatch& open, const engine::Mutation& accept);
  bool waits_for_its_output(const Copy& copy);
  void write_local_part(OpenBatch& open, std::vector<engine::Mutation*> local);
  void take_results(OpenBatch& open, AppliedRecord& applied);
  void take_failure(OpenBatch& open);
  void end_part(OpenBatch& open);
  void begin_fetch(std::unique_ptr<engine::Fetch> fetch);
  bool is_sent_elsewhere(const CopyVersion& copy);
  void lend(const Copy& copy);
  void end_loan(uint64_t sequence);
  void resign_if_possible();
  void set_aside(const Copy& copy, uint64_t missing_output = 0);
  void release_set_aside();
  void announce(std::vector<engine::WaitingLane> lanes);
  void park_unannounced();
  void notify(Notification notification);
  bool is_leader() const { return dispatch_ >= Dispatch::waking; }
  const LoopContext& loop() const { return replica_.context().loop; }

  MessageId last_id_;
  Dispatch dispatch_ = Dispatch::off;
  uint64_t term_ = 0;
  bool is_winding_down_ = false;
  bool has_resigned_ = false;
  // The loans by their copies' sequences.
  std::unordered_map<uint64_t, Loan> loans_;
  std::deque<OpenBatch> batches_;
  std::deque<Notification> notifications_;
  TextMap<uint64_t> quota_bytes_;
  // These wait for the node to lead.
  std::unique_ptr<engine::Wakeup> wakeup_;
  std::vector<std::unique_ptr<engine::Fetch>> fetches_;
  // The term in which the store's unanswered wakeup was asked for.
  uint64_t wakeup_term_ = 0;
  // The lanes that the store has in memory, and that no scheduler will park.
  std::unordered_map<engine::LaneName, Instant, engine::LaneKey::Hash> unannounced_;
  std::vector<SetAside> set_aside_;
  // The leased copies whose outcomes are in the log, each with the number of the last fetch that may not see that.
  std::map<CopyVersion, uint64_t> outdated_;
  uint64_t fetches_begun_ = 0;
  uint64_t fetches_ended_ = 0;
  // Since when copies have waited for each output that only other nodes have.
  std::map<uint64_t, Instant> missing_since_;
  // Setting this forces another turn of the loop, since the scheduler may already have run in this one.
  Timer wake_loop_{[] {}};
  // It is the last member, since its stores' committers work on the batches above.
  Replica replica_;
};

}  // namespace safegate::cluster
