#pragma once

#include <array>
#include <cstdint>

#include "cluster/log/replicated_log.h"
#include "store/transaction.h"

namespace safegate::cluster {

// How far a replica has come. It is stored as it lies in memory, in the commit of each record, so that no record is
// applied twice. Call its functions on the thread that owns the transaction.
struct Bookmark {
  static Bookmark read(const store::Transaction& txn);
  void write(store::Transaction& txn) const;

  // Dedup keys expire by the log's time, moved to this node's timeline by an amount that never changes.
  Instant instant_of(WallTime time) const { return Instant(time.time_since_epoch() + dedup_lead); }
  WallTime time_of(Instant instant) const { return WallTime(instant.time_since_epoch() - dedup_lead); }

  // A dedup key is stored with its epoch in it, since the keys of other epochs differ from node to node.
  std::array<uint64_t, 2> scoped(const std::array<uint64_t, 2>& key) const;
  bool is_scoped(uint64_t second_half) const { return static_cast<uint32_t>(second_half ^ position.epoch) == 0; }

  LogPosition position;
  // The latest time of any record so far.
  WallTime log_time;
  Duration dedup_lead{};
  // The highest rank that a copy has been given on its arrival.
  Instant last_rank;
  // Slots below this are from before the last restore. To the log's entries they do not exist.
  uint64_t replicated_from = 0;
  // Slots below this are from outside the epoch, and are to be offered to the log. It is zero once that is done.
  uint64_t offer_below = 0;
  // Nothing from before the last restore is left, but for history.
  uint64_t is_swept = 0;
  // The latest record's copies have joined their order queues from this ordinal on.
  uint64_t first_ordinal = 0;
  // The time of this node's latest record that it has applied, and on which it may have given a 204.
  WallTime last_own_write;
};

}  // namespace safegate::cluster
