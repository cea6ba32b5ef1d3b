#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "engine/store.h"
#include "message/message.h"

// The simulated disk, which holds every store's copies in memory. The World owns it, so it outlasts each simulated
// process.
namespace safegate::simulation {

struct Row {
  Copy copy;
  // The version of the last mutation whose commit result has reached the scheduler.
  uint16_t answered_version = 0;
  // The copy's position among those of its lane and order key, or zero if it is in no such queue.
  uint64_t order_position = 0;
};

// What survives a crash: the copies of every store, by their sequence, which is unique here across stores.
class FakeDisk {
 public:
  enum class FreeSpace { plenty, none_for_intake, none };

  // Applies a mutation. If it is stored, its copies get their ids and storage handles.
  engine::CommitResult apply(uint32_t store, engine::Mutation& mutation, Instant now,
                             std::vector<engine::WaitingLane>& woken);
  void fill(uint32_t store, engine::Fetch& fetch);
  // These two return when the lane is due.
  Instant first_queued(uint32_t store, const engine::LaneName& lane) const;
  Instant park(uint32_t store, const engine::LaneName& lane);
  void wake(uint32_t store, engine::Wakeup& wakeup);
  // Returns the store's lanes that have waiting copies and are not parked, and clears Copy::held on every copy, as a
  // new process does.
  std::vector<engine::WaitingLane> reopen(uint32_t store);

  Message read(const MessageId& id) const;
  bool has_pending() const;

  std::map<uint64_t, Row> rows;
  std::set<std::string> stopped;
  FreeSpace room = FreeSpace::plenty;

 private:
  struct Claim {
    MessageId id;
    uint64_t request_digest = 0;
    Instant expires;
  };

  // `vacant` is the row that the mutation began with. The first copy that is written to the same order queue takes over
  // its position.
  void write(Copy& copy, uint64_t sequence, const MessageId& id, Row& vacant);
  void unpark(uint32_t store, const engine::LaneName& lane, std::vector<engine::WaitingLane>& woken);
  Row* first_in_order_queue_of(const Copy& copy);
  uint32_t copy_group_size(const MessageId& id) const { return copy_group_sizes_.at(id.sequence); }

  uint64_t next_sequence_ = 1;
  uint64_t next_order_position_ = 1;
  // The dedup claims, by store and key.
  std::map<std::pair<uint32_t, std::array<uint64_t, 2>>, Claim> claims_;
  std::map<uint64_t, uint32_t> copy_group_sizes_;
  // The parked lanes, by store.
  std::map<uint32_t, std::vector<engine::LaneName>> parked_;
};

}  // namespace safegate::simulation
