#include "store/reclaimer.h"

#include <algorithm>
#include <limits>

#include "base/log.h"
#include "store/failure_index.h"

namespace safegate::store {
namespace {

constexpr size_t kRecordsPerScan = 64, kScansPerCommit = 256, kErrorsPerCommit = 1024, kRangesFreedPerCommit = 4;
constexpr size_t kAllRecords = std::numeric_limits<size_t>::max();

// The newest sparse ranges are usually being emptied anyway, by a drain or by history ageing out.
constexpr size_t kSparseRangesLeft = 2;

void report_damage(Edit& edit, uint64_t start) {
  log::error("store {}: the log is damaged after position {}, so that part of it cannot be reclaimed",
             edit.txn().store_number(), start);
  edit.books().ranges.set_aside(start);
}

}  // namespace

// Leaves `position` after the last record, or at `end` if a damaged header hides the rest.
std::vector<Reclaimer::Found> Reclaimer::scan(Edit& edit, uint64_t& position, uint64_t end, size_t most) {
  if (end > edit.books().ranges.open_start()) edit.flush_log();
  std::vector<Found> records;
  LogReader log(edit.txn());
  while (position < end && records.size() < most) {
    const auto header = log.header(position);
    if (header) records.push_back({header->sequence(), header->kind(), {position, header->size}});
    position = header ? std::min(position + header->size, end) : end;
  }
  return records;
}

bool Reclaimer::is_current(Edit& edit, const Found& found) {
  const Slot& slot = edit.slot(found.sequence);
  return slot.exists() &&
         found.record == (found.kind == RecordKind::content ? slot.content_record() : slot.state_record());
}

bool Reclaimer::keep_within_size(Edit& edit, const Retention& retention) {
  Ranges& ranges = edit.books().ranges;
  const auto kept = [&](History kind) { return ranges.history_bytes(kind); };
  uint64_t budget = retention.history == 0s ? 0 : retention.history_bytes;
  // Only other troubled messages push troubled ones out. They leave an eighth, so that after an outage there is still a
  // history of plain successes.
  uint64_t troubled_budget = budget - budget / 8;
  if (retention.squeezed) {
    const uint64_t all = kept(History::plain) + kept(History::troubled);
    budget = std::min(budget, all - std::min(all, retention.range_bytes + edit.bytes_appended()));
    troubled_budget = std::min(troubled_budget, budget);
  }
  bool more = forget_oldest(edit, History::troubled, troubled_budget);
  more |= forget_oldest(edit, History::plain, budget - std::min(budget, kept(History::troubled)));
  more |= free_ranges(edit, retention);
  return more || (retention.squeezed &&
                  !(ranges.with_history(History::plain).empty() && ranges.with_history(History::troubled).empty()));
}

bool Reclaimer::forget_oldest(Edit& edit, History kind, uint64_t keep_bytes) {
  Ranges& ranges = edit.books().ranges;
  Place& place = places_[static_cast<size_t>(kind)];
  // A message can end after the scan has passed an early copy of it, so a range is given up on only after a whole pass.
  std::optional<uint64_t> scanned_whole;
  for (size_t scans = 0; ranges.history_bytes(kind) > keep_bytes && !ranges.with_history(kind).empty(); ++scans) {
    if (scans == kScansPerCommit) return true;
    const uint64_t start = *ranges.with_history(kind).begin();
    const uint64_t end = start + ranges.at(start).size;
    if (place.range != start || place.position >= end) {
      if (scanned_whole == start) {
        report_damage(edit, start);
        continue;
      }
      place = {start, start};
      scanned_whole = start;
    }
    for (const Found& found : scan(edit, place.position, end, kRecordsPerScan)) {
      if (ranges.history_bytes(kind) <= keep_bytes) {
        place.position = found.record.position;
        break;
      }
      if (found.kind != RecordKind::state || !is_current(edit, found)) continue;
      const Slot& slot = edit.slot(found.sequence);
      if (slot.has(Slot::kRetired) && slot.has(Slot::kTroubled) == (kind == History::troubled)) {
        edit.erase_message(slot.root);
      }
    }
  }
  return false;
}

bool Reclaimer::free_ranges(Edit& edit, const Retention& retention) {
  Ranges& ranges = edit.books().ranges;
  const Range& open = ranges.open();
  if (retention.squeezed && open.size >= retention.range_bytes / 4 && open.used * 4 < open.size)
    edit.close_open_range();

  const auto to_compact = [&]() -> std::optional<uint64_t> {
    if (!retention.may_compact) return std::nullopt;
    if (ranges.sparse().size() > (retention.squeezed ? 0 : kSparseRangesLeft)) return *ranges.sparse().begin();
    if (retention.squeezed && !ranges.loose().empty()) return *ranges.loose().begin();
    return std::nullopt;
  };
  // Both keep pace with a commit that writes a lot.
  const size_t pace = edit.bytes_appended() / retention.range_bytes;
  for (size_t left = kRangesFreedPerCommit + pace; !ranges.unused().empty(); --left) {
    if (left == 0) return true;
    edit.erase_range(*ranges.unused().begin());
  }
  for (size_t left = 1 + pace; const auto start = to_compact(); --left) {
    if (left == 0) return true;
    compact(edit, *start);
  }
  return false;
}

void Reclaimer::compact(Edit& edit, uint64_t start) {
  Ranges& ranges = edit.books().ranges;
  uint64_t position = start;
  for (const Found& found : scan(edit, position, start + ranges.at(start).size, kAllRecords)) {
    if (is_current(edit, found) && !edit.move_record(found.sequence, found.kind)) break;
  }
  ranges.at(start).used == 0 ? edit.erase_range(start) : report_damage(edit, start);
}

bool Reclaimer::keep_within_age(Edit& edit, const Retention& retention) {
  bool more = retention.errors && expire_errors(edit, *retention.errors);
  Ranges& ranges = edit.books().ranges;
  const Instant cutoff = edit.now().instant - retention.history;
  // The slack spares a range that fills slowly from a scan for each of its messages.
  const auto overdue = [&](uint64_t start) { return ranges.at(start).first_ended <= cutoff - retention.history / 64; };
  for (const History kind : {History::plain, History::troubled}) {
    const Ranges::Starts& starts = ranges.with_history(kind);
    if (const auto found = std::ranges::find_if(starts, overdue); found != starts.end()) {
      forget_ended_by(edit, *found, cutoff);
      more = true;
    }
  }
  return more;
}

void Reclaimer::forget_ended_by(Edit& edit, uint64_t start, Instant time) {
  Ranges& ranges = edit.books().ranges;
  Instant first_left = kNever;
  uint64_t position = start;
  for (const Found& found : scan(edit, position, start + ranges.at(start).size, kAllRecords)) {
    if (found.kind != RecordKind::state || !is_current(edit, found)) continue;
    const Slot& slot = edit.slot(found.sequence);
    if (!slot.has(Slot::kRetired)) continue;
    if (slot.time <= time) {
      edit.erase_message(slot.root);
    } else {
      first_left = std::min(first_left, slot.time);
    }
  }
  ranges.set_first_ended(start, first_left);
}

bool Reclaimer::expire_errors(Edit& edit, Duration retention) {
  size_t left = kErrorsPerCommit;
  for (const FailureGroup& group : failure_groups(edit.txn(), engine::Queue::error)) {
    std::vector<FailureEntry> expired;
    scan_failures_up(edit.txn(), group, [&](const FailureEntry& entry) {
      const Slot& slot = edit.slot(entry.sequence);
      if (slot.state == CopyState::error && slot.time > edit.now().instant - retention) return false;
      expired.push_back(entry);
      return expired.size() < left;
    });
    for (const FailureEntry& entry : expired) {
      // An entry that has outlived its copy would otherwise be met again and again.
      erase_failure(edit.txn(), group, entry);
      if (edit.slot(entry.sequence).state == CopyState::error) edit.expire_error(entry.sequence);
    }
    left -= expired.size();
    if (left == 0) return true;
  }
  return false;
}

}  // namespace safegate::store
