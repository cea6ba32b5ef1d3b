#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "cluster/context.h"

namespace safegate::cluster {

// Which streams the log consists of. Each number only rises within its epoch. It is a plain value.
struct LogState {
  // Adds what another node knows. The result does not depend on the order, so the index may lose its old entries.
  void merge(const LogState& other);

  // The epoch is zero before there is a log.
  uint64_t epoch = 0;
  uint64_t newest = 0;
  // The latest generation that has a whole snapshot. Generation 0 needs none.
  uint64_t snapshot = 0;
  // The generations before `oldest` are no longer to be read, and those before `erased` are gone.
  uint64_t oldest = 0;
  uint64_t erased = 0;
  // These three describe the latest snapshot.
  uint64_t snapshot_bytes = 0;
  WallTime snapshot_time;
  uint32_t key_id = 0;
};

// Reads the stream `index`, in which nodes tell each other the LogState. The ReplicatedLog owns it; call it only on
// that loop's thread.
class LogIndex {
 public:
  using OnChanged = std::function<void(const LogState& before)>;

  LogIndex(const LoopContext& context, uint64_t run, OnChanged on_changed)
      : context_(context), run_(run), on_changed_(std::move(on_changed)) {}

  // These call back once all that the stream held has been read, unless there is a later call.
  void on_connected(Done synced);
  void sync(Done synced);

  // The state changes when the entry comes back.
  void announce(const LogState& change);

  const LogState& state() const { return state_; }
  // When each generation's snapshot was finished, for those from `oldest` on that this process has heard of.
  const std::map<uint64_t, WallTime>& snapshot_times() const { return snapshot_times_; }

  // Whether the broker has confirmed the entry that a sync waits for, and when it last did anything.
  bool is_owed() const { return synced_ && is_confirmed_; }
  Instant last_sign() const { return last_sign_; }

 private:
  void publish(const LogState& state, uint64_t number);
  void on_entry(const Broker::Delivery& delivery);

  const LoopContext& context_;
  const uint64_t run_;
  const OnChanged on_changed_;
  LogState state_;
  std::map<uint64_t, WallTime> snapshot_times_;
  Broker::Reader reader_ = 0;
  uint64_t last_sync_ = 0;
  Done synced_;
  bool is_confirmed_ = false;
  Instant last_sign_;
};

}  // namespace safegate::cluster
