#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

#include "engine/lane_map.h"
#include "engine/store.h"
#include "store/lanes.h"
#include "store/slots.h"
#include "store/transaction.h"

namespace safegate::store {

// Whether a queued copy has the key that it should.
bool has_queue_key(const Transaction& txn, uint64_t sequence, const Slot& slot);

// The pending copies of each lane in order of queue time, and the lanes in order of when they are due: the tables
// `queue` and `wakeups`. Only the lanes that the scheduler knows of are in memory. Whatever brings a parked lane back
// into memory also tells the scheduler, which will park it again.
//
// A failed commit leaves no trace in memory. The WriterState owns it, and only the committer may call.
class DueQueue {
 public:
  explicit DueQueue(const Transaction& txn);

  // Call the following within a write transaction, and park() before the others. It returns when the lane is due, and
  // erases a lane that has no copies.
  Instant park(Transaction& txn, const engine::LaneName& name);
  uint32_t lane_for(Transaction& txn, const Copy& copy);
  const engine::LaneName& name_of(const Transaction& txn, uint32_t lane) { return lane_numbered(txn, lane).row.name; }
  void add(Transaction& txn, uint64_t sequence, const Slot& slot, bool held);
  void remove(Transaction& txn, uint64_t sequence, const Slot& slot);
  // Counts a copy that waits for an earlier one with its order key. It is not queued, but its lane must stay, and that
  // earlier copy may be in another lane.
  void count_awaiting(const Transaction& txn, uint32_t lane, int change);
  // Queues a copy that waited so.
  void release(Transaction& txn, uint64_t sequence, const Slot& slot);
  // Keeps the limits with this lane, if it is in memory, and with the other lanes of its flow, unless they have later
  // ones. So whichever lane is read first after a start has the limits that hold.
  void keep_limits(Transaction& txn, const engine::LaneName& name, const engine::StatedLimits& limits);
  // Parks the lanes of all other outputs, for a transaction that no scheduler has a part in.
  void park_all_but(Transaction& txn, const std::set<std::string>& outputs);
  // Call this last in a transaction.
  void save(Transaction& txn);
  // Returns what belongs in WriteBatch::woken.
  std::vector<engine::WaitingLane> committed();
  void aborted();

  // Call these between write transactions. fetch() offers copies that are not held to `wanted` until it declines one.
  // It holds those that were wanted, and returns the queue time of the declined one.
  Instant fetch(const Transaction& txn, const engine::LaneName& lane,
                const std::function<bool(Instant time, uint64_t sequence)>& wanted);
  void wake(const Transaction& txn, engine::Wakeup& wakeup);
  std::vector<engine::WaitingLane> waiting_at_start(const Transaction& txn);

 private:
  using Entry = std::pair<Instant, uint64_t>;

  struct LaneState {
    uint32_t number = 0;
    LaneRow row;
    // Each of the lane's keys before this is held. A fetch from there need not pass those, nor the keys just erased.
    Entry first_free;
    bool is_changed = false;
  };

  // What undoes the open transaction's first change to a lane's row.
  struct Undo {
    LaneState* lane;
    Instant wakes_at;
    uint64_t awaiting;
  };

  LaneState& lane_numbered(const Transaction& txn, uint32_t number);
  static engine::WaitingLane waiting(const Transaction& txn, const LaneState& lane);
  LaneState& load(const Transaction& txn, uint32_t number);
  LaneState& insert(std::unique_ptr<LaneState> lane);
  std::unique_ptr<LaneState> extract(uint32_t number);
  LaneRow& edit(LaneState& lane);
  Instant park(Transaction& txn, LaneState& lane);

  std::unordered_map<uint32_t, std::unique_ptr<LaneState>> lanes_;
  engine::LaneMap<LaneState> lanes_by_name_;
  LaneState* latest_ = nullptr;
  uint32_t next_number_ = 1;
  std::unordered_set<uint64_t> held_;
  // For each output and sender, the time and the lane in `wakeups` before which no lane is parked.
  std::map<uint64_t, Entry> woken_until_;

  // What the open transaction has changed, which committed() applies and aborted() undoes. A hold is true if it begins.
  std::vector<std::pair<uint64_t, bool>> holds_;
  std::vector<Undo> changed_;
  std::vector<uint32_t> loaded_;
  // Those of `loaded_` that are not new.
  std::vector<const LaneState*> unparked_;
  std::vector<std::unique_ptr<LaneState>> parked_;
  std::vector<engine::WaitingLane> woken_;
};

}  // namespace safegate::store
