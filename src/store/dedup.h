#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "base/time.h"
#include "store/transaction.h"

namespace safegate::store {

// The `dedup` table: the dedup keys that are taken, and by which message. The WriterState owns it, and only the
// committer may call, but for find().
class DedupIndex {
 public:
  using Digest = std::array<uint64_t, 2>;
  // Stored as it lies in memory.
  struct Claim {
    uint64_t request_digest = 0;
    uint64_t run = 0;
    uint64_t sequence = 0;
    Instant expires;
  };

  static std::optional<Claim> find(const Transaction& txn, const Digest& key, Instant now);
  // Returns the time from which no key of the table is taken.
  static Instant last_expiry(const Transaction& txn);

  void add(Transaction& txn, const Digest& key, const Claim& claim);
  // Call this last in a transaction. It erases expired keys at the pace at which new ones came.
  void keep_pace(Transaction& txn, Instant now);
  // Looks at up to `maximum` keys for those that have expired, and returns whether it has more to look at.
  bool reap(Transaction& txn, Instant now, size_t maximum);

  // No key that is in force at this time is erased.
  Instant horizon = kNever;

 private:
  size_t added_ = 0;
  Digest reaped_to_{};
  // No key expires before `first_expiry_`. None that this round of reaping has passed expires before
  // `first_expiry_behind_`.
  Instant first_expiry_;
  Instant first_expiry_behind_ = kNever;
  Instant next_round_;
};

}  // namespace safegate::store
