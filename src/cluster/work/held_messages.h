#pragma once

#include <deque>
#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "cluster/context.h"
#include "cluster/replica/records.h"
#include "engine/lane_map.h"
#include "engine/store.h"

namespace safegate::cluster {

// A batch that the broker has delivered. It is acknowledged once each of its messages is in the history or in the log.
struct UnackedBatch {
  Broker::Reader reader = 0;
  uint64_t tag = 0;
  uint64_t bytes = 0;
  size_t messages_left = 0;
};

// A message of a work queue, while a shard has it in memory. A copy's key is its index.
struct HeldMessage {
  enum class State : uint8_t {
    running,
    ended,        // It is on its way into the node's history.
    leaving,      // It is to go into the log, once the scheduler has given up the copies that have not started.
    handed_over,  // It has been sent to the log, and so will be the outcomes of the copies that are still fetched.
  };

  Message message;
  // For each copy, whether the scheduler has it.
  std::vector<bool> is_fetched;
  size_t pending = 0;
  size_t fetched = 0;
  State state = State::running;
  Instant since;
  // This is null once the history or the log has the message.
  std::shared_ptr<UnackedBatch> batch;
  // Those who wait for that.
  std::vector<Done> waiters;
  // What its failed attempts have done to their lanes' health.
  std::vector<HealthChange> health;
};

// The copies of the held messages that wait for their scheduler to fetch them, by lane. The WorkStore owns it; call it
// only on that shard's thread.
class ReadyCopies {
 public:
  // A message's number is never used again, and serves as its copies' storage handle.
  using Messages = std::map<uint64_t, HeldMessage>;

  explicit ReadyCopies(Messages& messages) : messages_(messages) {}

  void add(uint64_t number, const Copy& copy, Instant now);
  void fill(engine::Fetch& fetch);
  void note_outcome(const Copy& copy);
  // Returns the lanes of which the scheduler has not been told.
  std::vector<engine::WaitingLane> take_news() { return std::exchange(news_, {}); }

  // Call this once in each period. If `is_crowded`, it returns the messages in the lanes that would need several
  // periods to send what has waited for one already. Those lanes count as slow for a while.
  std::vector<uint64_t> review(Instant period_began, Instant now, bool is_crowded);
  bool is_slow(const Copy& copy, Instant now) const;
  // The count may include copies whose messages have left.
  size_t size() const { return size_; }

 private:
  struct Ready {
    uint64_t number;
    uint64_t key;
    Instant since;
  };

  struct Lane {
    engine::LaneName name;
    std::deque<Ready> ready;
    size_t outcomes = 0;
    Instant slow_until;
  };

  HeldMessage* running(uint64_t number);
  void drop_departed(Lane& lane);

  Messages& messages_;
  std::unordered_map<engine::LaneKey, std::unique_ptr<Lane>, engine::LaneKey::Hash> lanes_;
  std::vector<engine::WaitingLane> news_;
  size_t size_ = 0;
};

}  // namespace safegate::cluster
