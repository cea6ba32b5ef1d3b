#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cluster/replica/replica.h"

namespace safegate::cluster {

// One shard's way to the Replica, which runs on the first. The WorkStore owns it; call it only on that shard's thread,
// which is also where it calls back, and never from within a call.
class ReplicaLink {
 public:
  // The results are missing if the record has not come back in time.
  using OnResults = std::function<void(std::optional<std::vector<EntryResult>>)>;

  ReplicaLink(const LoopContext& context, Replica& replica) : context_(context), replica_(replica) {}

  const Replica::Status& status() const { return replica_.status(); }
  // Whether storage is not full, and could hold this much.
  bool has_room_for(uint64_t bytes) const;
  // Whether the node's history or its replica has the message. It reads the index, so it may wait for the disk.
  bool has_stored(const MessageId& id) const;

  void propose(std::vector<Entry> entries, OnResults done);
  // Proposes the entry until it has been applied, after all that were given before it. With none, it only waits.
  void insist(std::optional<Entry> entry, Done done);
  void end_lease(const CopyVersion& copy);

  // What is added to this is stored soon. The callback comes once all that it has now is on the node's disk.
  History& history();
  void after_history(Done done) { after_history_.push_back(std::move(done)); }

  bool has_history() const { return is_writing_history_ || !history_->empty(); }
  bool is_insisting() const { return !insisted_.empty(); }

 private:
  void to_replica(Done task) const { replica_.context().loop.post(std::move(task)); }
  void propose_insisted();
  void drop_stored_inserts();
  void write_history();

  const LoopContext& context_;
  Replica& replica_;
  std::deque<std::pair<std::optional<Entry>, Done>> insisted_;
  bool is_proposing_ = false, has_failed_ = false;
  Timer proposing_{[this] { propose_insisted(); }};
  std::shared_ptr<History> history_ = std::make_shared<History>();
  std::vector<Done> after_history_;
  bool is_writing_history_ = false;
  Timer lingering_{[this] { write_history(); }};
};

}  // namespace safegate::cluster
