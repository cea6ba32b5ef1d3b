#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "engine/flow.h"
#include "engine/health.h"
#include "engine/intake.h"
#include "message/message.h"

// The seam for durability: the Store interface, and the plain values that pass through it. A value belongs to one
// thread at a time.
namespace safegate::engine {

// What a mutation adds to an output's lasting counts.
enum class CountedAs : uint8_t { none, sent, failed };

// Work that a store's user has it do inside a commit. Each store that takes custom mutations derives the interface
// that they must implement, as store/operation.h does.
class StoreOperation {
 public:
  virtual ~StoreOperation() = default;
};

// One change to one copy, with the copies that it makes. It is stored whole or not at all.
struct Mutation {
  enum class Kind : uint8_t {
    accept,   // Stores a new message. No other kind is refused for want of room.
    advance,  // Stores the copy's new state, which may be its last.
    remove,   // Erases the copy's whole message. It is a conflict if any of that is pending.
    count,    // Stores only `counted_as`, `inputs` and `health`. The copy must not be pending.
    custom,   // Runs `operation` on the copy, which must not be pending.
  };

  bool moves_copies() const { return kind == Kind::accept || kind == Kind::advance; }

  template <typename Visitor>
  void each_copy(const Visitor& visit) {
    visit(copy);
    for (auto& child : children) visit(child);
  }

  Kind kind = Kind::advance;
  std::unique_ptr<Copy> copy;
  // A child whose content is the very object that `copy` has shares the stored one.
  std::vector<std::unique_ptr<Copy>> children;

  // Only an accept may have a dedup claim or a quota. A custom mutation has an operation, and an accept may have one
  // that is stored with it.
  std::optional<DedupClaim> dedup;
  uint64_t max_stored = 0;
  std::unique_ptr<const StoreOperation> operation;
  // This accept and the next mutation, which is an accept too, are stored both or neither. They must be in one batch,
  // and only the first of such a run may have an operation. None may have a dedup claim or a quota.
  bool joins_next = false;

  // The output to which `counted_as` and `stops_output` apply.
  std::string output;
  CountedAs counted_as = CountedAs::none;
  bool stops_output = false;
  // The copy is unchanged since it was fetched, and the mutation only ends its hold.
  bool gives_back = false;
  // Of `copy` only the id, the identity and the handle are set, and it stays as it is. So the children, which must be
  // new to the message, disturb no attempt of it. It is a conflict only if the copy has been deleted.
  bool only_adds_children = false;
  // The mutation was made only because the graph does not have the copy's output.
  bool lacks_output = false;
  // The inputs that count the copy as received, besides the input of an accept.
  std::vector<std::string> inputs;
  // The lane's health, if the attempt changed it. It is stored even if the mutation is a conflict.
  std::unique_ptr<LaneHealth> health;
  // What the mutation has to tell a sender that waits. It is not stored.
  std::unique_ptr<Answer> answer;

  // An operator made the mutation from what was stored, so a scheduler may hold an older state of the copy meanwhile.
  bool by_operator = false;
  // The message from which the mutation was made, if it is external and has ended, so that a store may not have it.
  std::shared_ptr<const Message> basis;
  // From this time on the mutation is a conflict, since the copy may have been fetched and sent, which changes no
  // version.
  Instant stale_from = kNever;
  CommitListener* commit_listener = nullptr;
  uint64_t request_id = 0;

  // The store sets this, and the ids and storage handles of the copies.
  CommitResult commit_result = CommitResult::stored;
};

// These tell apart what a ControlChange can name: a component, a destination's origin or a flow's key.
inline bool is_origin(std::string_view name) { return !is_flow_key(name) && name.find("://") != name.npos; }
inline bool is_component_name(std::string_view name) { return !is_flow_key(name) && !is_origin(name); }

// An operator's lasting change to a component, or to a destination or a flow, which a stop pauses.
struct ControlChange {
  enum class Kind : uint8_t { stop, start, reset_counts };

  bool stops_or_starts() const { return kind == Kind::stop || kind == Kind::start; }

  std::string component;
  Kind kind = Kind::stop;
  CommitListener* commit_listener = nullptr;
  uint64_t request_id = 0;
};

// Names a lane: the queue of one output, destination and owner in one store.
struct LaneName {
  static LaneName of(const Copy& copy) { return {copy.component, copy.destination, copy.owner}; }
  bool operator==(const LaneName&) const = default;
  bool has(const Copy& copy) const {
    return destination == copy.destination && component == copy.component && owner == copy.owner;
  }

  std::string component;
  std::string destination;
  Owner owner;
};

// A lane, and the queue time of its first copy that can be fetched, which is kNever if it has none.
struct WaitingLane {
  LaneName name;
  Instant first;
  // The limits of its flow, as far as the store has been told of them.
  StatedLimits flow_limits;
};

// What one commit stores.
struct WriteBatch {
  bool empty() const { return mutations.empty() && control_changes.empty() && parked.empty(); }

  std::vector<Mutation> mutations;
  std::vector<ControlChange> control_changes;
  // The lanes that the scheduler has forgotten since the batch before. They are parked before the mutations apply.
  std::vector<WaitingLane> parked;
  // The limits to keep with lanes that the mutations touch, since the message that stated them may not be read first.
  std::vector<std::pair<LaneName, StatedLimits>> flow_limits;
  // The batch before was unanswered when this one was committed. If that one is not written, neither is this.
  bool follows_unanswered = false;

  // The store sets these. If `written` is false, no control change was stored, nor any mutation whose result is `full`.
  bool written = false;
  Duration took{};
  // The lanes that were parked until a mutation touched them, and those in which a copy has become the first of its
  // order key.
  std::vector<WaitingLane> woken;
  // The earliest time at which one of `parked` is due.
  Instant first_parked = kNever;
};

// A request for a lane's copies that are not held, earliest queue time first. They are held from then on.
struct Fetch {
  LaneName lane;
  Instant until;
  uint32_t max_copies = 0;
  // If the first copy is larger than this, none comes.
  uint64_t max_bytes = 0;

  // The store sets these. `next` is the queue time of the first copy that it left. If that copy was left for its size,
  // `next_bytes` is the `max_bytes` that it needs.
  std::vector<std::unique_ptr<Copy>> copies;
  Instant next = kNever;
  uint64_t next_bytes = 0;
};

// A request for some of the parked lanes that are due. They are no longer parked from then on.
struct Wakeup {
  Instant until;
  // The outputs whose lanes may stay parked, sorted. The lanes of all others come whatever their time.
  std::vector<std::string> outputs;
  // These senders have enough lanes awake, and are left out of `lanes` and `next`.
  std::vector<std::string> busy_senders;

  // The store sets these. `next` is when to ask again.
  std::vector<WaitingLane> lanes;
  Instant next = kNever;
};

// Durable storage for one shard's messages. The Shard owns it; call it only on that shard's thread. No call blocks. A
// copy is held, and so not fetched again, from the fetch or mutation that says so until its next mutation, or until the
// process ends. A scheduler parks a lane that has nothing due, and then knows nothing of it until the store wakes it.
class Store {
 public:
  class Listener {
   public:
    virtual void on_committed(std::unique_ptr<WriteBatch> batch) = 0;
    virtual void on_fetched(std::unique_ptr<Fetch> fetch) = 0;
    virtual void on_woken(std::unique_ptr<Wakeup> wakeup) = 0;
    // Tells of what has been stored other than by this scheduler's commits. The lanes to which that has added copies
    // are in `woken`, and a mutation that is `by_operator` outdates the copy in memory.
    virtual void on_external_commit(WriteBatch& batch) = 0;
    // Takes from memory those of the lane's copies that have not started and for which `is_taken` holds.
    virtual void withdraw(const LaneName& lane, const std::function<bool(const Copy&)>& is_taken) = 0;
    // The store wants back all copies that have not started.
    virtual void on_recalled() = 0;

   protected:
    ~Listener() = default;
  };

  // At most this many fetches, one wakeup and max_batches() may be unanswered.
  static constexpr size_t kMaxFetches = 64;

  virtual ~Store() = default;

  // Returns the lanes that are not parked, and perhaps some that are.
  virtual std::vector<WaitingLane> waiting_at_start() = 0;
  // A store that keeps its waiting copies in memory parks no lanes, and is given no wakeup.
  virtual bool is_on_disk() const { return false; }
  virtual void wake(std::unique_ptr<Wakeup> /*wakeup*/) {}
  virtual size_t max_batches() const { return 1; }
  // Batches and their mutations apply in order, and are answered in order.
  virtual void commit(std::unique_ptr<WriteBatch> batch) = 0;
  // A fetch sees every batch that has been answered. Its answer may come after those of later batches.
  virtual void fetch(std::unique_ptr<Fetch> fetch) = 0;
  // Hands over the answers that are ready, but of those to batches only the first, and that only if `takes_batch`. If
  // it has handed one over and has another, it notifies the shard again.
  virtual void poll(Listener& listener, bool takes_batch) = 0;

  // These are for a store that has work left after it has answered. No fetch follows wind_down().
  virtual void wind_down() {}
  virtual bool is_settled() const { return true; }
};

}  // namespace safegate::engine
