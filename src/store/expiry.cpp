#include "store/expiry.h"

#include <algorithm>

#include "store/failure_index.h"
#include "store/locker_history.h"

namespace safegate::store {
namespace {

constexpr size_t kForgottenPerCommit = 4096, kErrorsPerCommit = 1024, kErrorsPassedPerCommit = 8192;

// Erases the oldest history of a kind for as long as `is_due`, which is given the time at which that ended.
template <typename IsDue>
bool forget_oldest(WriteTransaction& write_txn, HistoryKind kind, const IsDue& is_due) {
  History& history = write_txn.writer_state().history;
  for (size_t seen = 0; is_due(Instant());) {
    if (seen >= kForgottenPerCommit) return true;
    const auto entries = history.oldest(write_txn.txn(), kind);
    if (!entries) break;
    for (const uint64_t root : entries->roots) {
      if (!is_due(entries->ended)) return false;
      if (entries->is_current(write_txn.slot(root))) write_txn.erase_message(root);
    }
    History::erase(write_txn.txn(), *entries);
    seen += entries->roots.size();
  }
  return false;
}

RetentionPeriods longest_periods(const Retention& retention) {
  if (retention.lockers) return retention.lockers->longest();
  return {retention.history, retention.errors.value_or(RetentionPeriods::kForEver)};
}

// Returns up to `limit` entries of the group that have expired. Where senders' lockers differ, those lie among entries
// that stay, so each call passes a bounded number of these, and the next goes on from there.
std::vector<FailureEntry> expired_errors(WriteTransaction& write_txn, const Retention& retention,
                                         const FailureGroup& group, size_t limit) {
  const LockerRetention* lockers = retention.lockers.get();
  const Duration shortest = lockers ? lockers->shortest_errors_at(group.component) : *retention.errors;
  std::vector<FailureEntry> expired;
  if (shortest == RetentionPeriods::kForEver) return expired;
  FailureEntry& next = write_txn.writer_state().next_errors[{group.component, group.cause}];
  size_t kept = 0;
  scan_errors_up(write_txn.txn(), group, std::exchange(next, {}),
                 [&](const FailureEntry& entry, uint16_t /*status*/, std::string_view sender) {
                   const Slot& slot = write_txn.slot(entry.sequence);
                   const Duration age =
                       slot.state == CopyState::error ? write_txn.now().instant - slot.time : Duration::max();
                   if (age < shortest) return false;
                   if (lockers && age < lockers->at(group.component, sender).errors) {
                     ++kept;
                   } else {
                     expired.push_back(entry);
                   }
                   if (expired.size() < limit && kept < kErrorsPassedPerCommit) return true;
                   next = entry;
                   return false;
                 });
  return expired;
}

bool expire_errors(WriteTransaction& write_txn, const Retention& retention) {
  size_t left = kErrorsPerCommit;
  for (const FailureGroup& group : failure_groups(write_txn.txn(), engine::FailureQueue::error)) {
    const std::vector<FailureEntry> expired = expired_errors(write_txn, retention, group, left);
    for (const FailureEntry& entry : expired) {
      // An entry that has outlived its copy would otherwise be met again and again.
      erase_failure(write_txn.txn(), group, entry);
      if (write_txn.slot(entry.sequence).state == CopyState::error)
        expire_error(write_txn, retention.lockers.get(), entry.sequence);
    }
    left -= expired.size();
    if (left == 0) return true;
  }
  return false;
}

}  // namespace

std::vector<uint64_t> find_expired_errors(WriteTransaction& write_txn, const Retention& retention) {
  std::vector<uint64_t> sequences;
  if (!retention.errors && !retention.lockers) return sequences;
  for (const FailureGroup& group : failure_groups(write_txn.txn(), engine::FailureQueue::error)) {
    for (const FailureEntry& entry : expired_errors(write_txn, retention, group, kErrorsPerCommit - sequences.size()))
      sequences.push_back(entry.sequence);
    if (sequences.size() == kErrorsPerCommit) break;
  }
  return sequences;
}

void expire_error(WriteTransaction& write_txn, const LockerRetention* lockers, uint64_t sequence) {
  write_txn.expire_error(sequence);
  const Slot slot = write_txn.slot(sequence);
  if (!slot.has(Slot::kRetired)) return;
  if (lockers != nullptr) {
    const Copy copy = write_txn.read_state(sequence);
    const Duration own = lockers->at(copy.component, copy.owner.sender).history;
    if (history_of_message(write_txn, *lockers, slot.root) > own) return;
  }
  write_txn.erase_message(slot.root);
}

bool keep_within_size(WriteTransaction& write_txn, const Retention& retention) {
  Counters& counters = write_txn.writer_state().counters;
  write_txn.writer_state().history.save(write_txn.txn(), counters);
  uint64_t budget = longest_periods(retention).history == 0s ? 0 : retention.history_bytes;
  // Only other troubled messages push troubled ones out. They leave an eighth, so that after an outage there is still a
  // history of plain successes.
  uint64_t troubled_budget = budget - budget / 8;
  if (retention.squeezed) {
    const uint64_t all = counters.history_bytes();
    budget = std::min(budget, all - std::min(all, retention.segment_bytes + write_txn.bytes_appended()));
    troubled_budget = std::min(troubled_budget, budget);
  }
  // Messages whose own history is over must not push out those that another locker still keeps.
  const bool is_over_budget = counters.history_bytes() > budget || counters.troubled_history_bytes > troubled_budget;
  if (retention.lockers && is_over_budget && forget_shorter_histories(write_txn, *retention.lockers)) return true;
  bool more = forget_oldest(write_txn, HistoryKind::troubled,
                            [&](Instant) { return counters.troubled_history_bytes > troubled_budget; });
  const uint64_t plain_budget = budget - std::min(budget, counters.troubled_history_bytes);
  more |= forget_oldest(write_txn, HistoryKind::plain,
                        [&](Instant) { return counters.plain_history_bytes > plain_budget; });
  return more || (retention.squeezed && counters.history_bytes() > 0);
}

bool keep_within_age(WriteTransaction& write_txn, const Retention& retention) {
  bool more = (retention.errors || retention.lockers) && !write_txn.writer_state().is_replica &&
              expire_errors(write_txn, retention);
  if (retention.lockers) more |= forget_shorter_histories(write_txn, *retention.lockers);
  const Instant cutoff = write_txn.now().instant - longest_periods(retention).history;
  for (const HistoryKind kind : {HistoryKind::plain, HistoryKind::troubled}) {
    more |= forget_oldest(write_txn, kind, [&](Instant ended) { return ended <= cutoff; });
  }
  return more;
}

}  // namespace safegate::store
