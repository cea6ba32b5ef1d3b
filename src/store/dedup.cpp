#include "store/dedup.h"

#include <algorithm>
#include <utility>

#include "store/codec.h"

namespace safegate::store {
namespace {

// With four, the table holds at most a third more keys than are in force.
constexpr size_t kReapedPerClaim = 4;
// A full store reaps for as long as there is more, so the rounds must have a pause between them.
constexpr Duration kBetweenRounds = 250ms;

Key<2> dedup_key(const DedupIndex::Digest& digest) { return Key(digest[0], digest[1]); }

}  // namespace

std::optional<DedupIndex::Claim> DedupIndex::find(const Transaction& txn, const Digest& key, Instant now) {
  const auto claim = from_bytes<Claim>(txn.get(Table::dedup, dedup_key(key)).value_or(""));
  return claim.expires > now ? std::optional(claim) : std::nullopt;
}

Instant DedupIndex::last_expiry(const Transaction& txn) {
  Instant last;
  Cursor cursor(txn, Table::dedup);
  for (auto row = cursor.first(); row; row = cursor.next())
    last = std::max(last, from_bytes<Claim>(row->value).expires);
  return last;
}

void DedupIndex::add(Transaction& txn, const Digest& key, const Claim& claim) {
  txn.put(Table::dedup, dedup_key(key), bytes_of(claim));
  first_expiry_ = std::min(first_expiry_, claim.expires);
  first_expiry_behind_ = std::min(first_expiry_behind_, claim.expires);
  ++added_;
}

void DedupIndex::keep_pace(Transaction& txn, Instant now) {
  if (added_ > 0) reap(txn, now, kReapedPerClaim * std::exchange(added_, 0));
}

bool DedupIndex::reap(Transaction& txn, Instant now, size_t maximum) {
  now = std::min(now, horizon);
  if (now < std::max(first_expiry_, next_round_)) return false;
  Cursor cursor(txn, Table::dedup);
  auto row = cursor.at_or_after(dedup_key(reaped_to_));
  for (; row && maximum > 0; row = cursor.next(), --maximum) {
    reaped_to_ = {key_part(row->key), key_part(row->key, 1)};
    const Instant expires = from_bytes<Claim>(row->value).expires;
    if (expires <= now) {
      txn.erase(Table::dedup, row->key);
    } else {
      first_expiry_behind_ = std::min(first_expiry_behind_, expires);
    }
  }
  if (row) return true;
  reaped_to_ = {};
  first_expiry_ = std::exchange(first_expiry_behind_, kNever);
  next_round_ = now + kBetweenRounds;
  return false;
}

}  // namespace safegate::store
