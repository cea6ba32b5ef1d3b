#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "cluster/broker/policy_check.h"
#include "cluster/import/dead_letter_importer.h"
#include "cluster/import/legacy_importer.h"
#include "cluster/log/replicated_log.h"
#include "cluster/replica/history.h"
#include "cluster/replica/joiner.h"
#include "cluster/replica/local_writer.h"
#include "cluster/replica/membership.h"
#include "cluster/replica/replica_context.h"
#include "cluster/replica/snapshots.h"

namespace safegate::cluster {

struct AppliedRecord;

// Keeps the node's first store in step with the log, and writes to the log for all of the node. The ReplicaStore owns
// it. Call it on the first shard's thread, but for status().
class Replica final : private Broker::Observer, private ReplicatedLog::Listener {
 public:
  // What other threads may know.
  struct Status {
    // This is null if the node takes messages, and otherwise a literal that says why it does not.
    std::atomic<const char*> why_not_ready{Broker::kConnecting};
    std::atomic<bool> is_broker_blocked{false};
    // The node knows what is stopped, as far as the log has told it.
    std::atomic<bool> is_current{false};
    // The work queues have been declared, and keep what they take.
    std::atomic<bool> has_work_queues{false};
    std::atomic<bool> may_use_work_queues{false};
    // The node sends what waits, and does what the cluster must do only once.
    std::atomic<bool> leads{false};
  };

  class Observer : public LocalWriter::Observer {
   public:
    // The log has the outcome of a leased copy, which is stored by the writes that have been made so far.
    virtual void on_leased_outcome(const CopyVersion& copy) = 0;
    // Receives each record with entries, but for those that were proposed with `is_quiet`.
    virtual void on_applied(AppliedRecord& applied) = 0;
    // Calls back once the scheduler has heard of all that has been applied so far.
    virtual void after_notifications(Done done) = 0;
    virtual void on_leadership(bool leads) = 0;
    // This is called about ten times a second.
    virtual void on_tick() = 0;

   protected:
    ~Observer() = default;
  };

  // The record is null if it has not come back in time, or if the disk is full or hangs. It may then still be applied,
  // as another node's would be.
  using OnApplied = std::function<void(AppliedRecord*)>;

  // The stores come in the order of their numbers, and the first must have been opened as a replica.
  Replica(ReplicaContext context, std::vector<std::unique_ptr<engine::Store>> stores, Observer& observer);
  ~Replica();

  // Writes the entries to the log as one record. While the node is not ready, it calls back from within the call.
  // Records are applied in the order of the calls, if they are.
  void propose(std::vector<Entry> entries, OnApplied done, bool is_quiet = false);
  // Calls back once all that was in the log before the call has had its effect here, or with false if it cannot tell.
  void catch_up(std::function<void(bool)> done);
  void write_history(const std::shared_ptr<History>& history, Done done);
  // Loads the replica anew from the broker, unless it has just done that. Returns whether it does.
  bool restore_after_damage();
  // The node never leads again. It tells the others of its leases first.
  void resign();
  void count_batches_in_broker(std::function<void(std::optional<uint64_t>)> done);
  void poll();

  const ReplicaContext& context() const { return context_; }
  const Status& status() const { return status_; }
  Membership& membership() { return membership_; }
  LocalWriter& writer() { return *writers_.front(); }
  bool is_idle() const;

 private:
  struct Proposal {
    Record record;
    OnApplied done;
    bool is_quiet;
    Instant deadline;
  };

  void on_connected() override;
  void on_disconnected() override;
  void on_restore(const LogPosition& position) override;
  safegate::Status on_record(ReplicatedLog::Record&& record) override;
  void on_generation(const LogPosition& position, bool is_own_seal) override;
  void on_caught_up() override;
  void on_interrupted() override;

  Record new_record() const;
  void post(std::vector<Entry> entries, OnApplied done, bool is_quiet);
  void propose_import(std::vector<Entry> entries, const std::function<void(const std::vector<EntryResult>*)>& done);
  void fail_proposals_before(uint64_t number);
  void fail_applying();
  void hear(uint64_t writer, const Record& record);
  void apply(Proposal proposal, const LogPosition& after, uint64_t bytes);
  void spread_effects(const AppliedRecord& applied);
  void tick();
  void expire_errors();
  const char* why_not_ready() const;
  void update_status();

  const ReplicaContext context_;
  Observer& observer_;
  Status status_;
  std::vector<std::unique_ptr<LocalWriter>> writers_;
  ReplicatedLog log_;
  PolicyCheck policies_{context_.loop};
  Membership membership_;
  Joiner joiner_;
  Snapshots snapshots_{context_, log_};
  const ImportContext import_context_{context_, writer(), std::bind_front(&Replica::propose_import, this)};
  LegacyImporter legacy_importer_{import_context_, [this] { update_status(); }};
  DeadLetterImporter dead_letter_importer_{import_context_};

  // This node's records that have yet to come back, by their numbers in the log.
  std::map<uint64_t, Proposal> proposals_;
  // The callback of each record that waits for the disk, in their order. It is empty if nobody awaits the record.
  std::deque<OnApplied> applying_;
  std::map<uint64_t, std::function<void(std::optional<uint64_t>)>> counts_;
  uint64_t last_count_ = 0;
  uint64_t unapplied_bytes_ = 0;
  // This rises with each interruption, so that what was begun before it is ignored.
  uint64_t round_ = 0;
  bool has_declared_ = false;
  // The node has applied all that the log held when it connected.
  bool is_caught_up_ = false;
  bool lacks_key_ = false;
  bool has_resigned_ = false;
  bool generation_has_entries_ = false;
  enum class Role : uint8_t { follower, elected, leader } role_ = Role::follower;
  Instant expire_at_;
  Instant restore_from_;
  Instant had_disk_;
  Timer ticking_{[this] { tick(); }};
};

}  // namespace safegate::cluster
