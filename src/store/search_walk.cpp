#include "store/search_walk.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "store/copy_groups.h"
#include "store/lists.h"
#include "store/property_candidates.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// Returns the newest entry that the message has in the filter's queue and that the filter wants.
std::optional<FailureEntry> newest_entry(const engine::SearchFilter& filter, const Message& message) {
  std::optional<FailureEntry> newest;
  const auto consider = [&](FailureEntry entry) {
    if (filter.is_in_period(entry.time) && (!newest || entry > *newest)) newest = entry;
  };
  if (filter.queue == engine::FailureQueue::error) {
    for (const Copy& copy : message.copies) {
      if (copy.state != CopyState::error || !filter.wants_failure(copy.component, copy.cause)) continue;
      consider({copy.error_time, copy.handle.sequence});
    }
    return newest;
  }
  // The copies of a fan-out share a mark, which is in the Failed Queue while any of them waits.
  std::map<std::tuple<WallTime, std::string_view, Cause>, bool> waiting;
  for (const Copy& copy : message.copies) {
    for (const FailureMark& mark : copy.marks) {
      if (!filter.wants_failure(mark.output, mark.cause)) continue;
      waiting[{mark.time, mark.output, mark.cause}] |= !mark.archived;
    }
  }
  for (const auto& [mark, waits] : waiting) {
    if (waits == (filter.queue == engine::FailureQueue::failed))
      consider({std::get<0>(mark), message.root().handle.sequence});
  }
  return newest;
}

class SlotWalk final : public SearchWalk {
 public:
  SlotWalk(const Database& store, const engine::SearchFilter& filter, SearchPosition from)
      : SearchWalk(store, filter, from) {}

  void look() override {
    const Transaction txn(store_);
    const uint64_t first = position_.sequence - 1;
    const PropertyCandidates candidates(txn, filter_, position_.sequence);
    const std::optional<uint64_t> candidate = candidates.highest();
    position_ = kSearchEnd;
    if (candidate == 0U) return;
    if (candidate && *candidate < first) {
      position_.sequence = *candidate + 1;
      return;
    }
    if (candidate && first < read_ahead_to_) {
      const std::vector<uint64_t> roots = candidates.next(kMessagesReadAhead);
      read_ahead(txn, roots);
      read_ahead_to_ = roots.back();
    }
    const size_t slots = candidate ? 1 : kSlotsPerLook;
    size_t looked_at = 0;
    scan_slots_down(txn, first, [&](uint64_t sequence, const Slot& slot) {
      if (slot.root == sequence && !slot.is_document() && may_match(read_copy_group(txn, sequence, slot))) {
        load(txn, sequence, slot);
        return false;
      }
      if (++looked_at < slots) return true;
      position_.sequence = sequence;
      return false;
    });
  }

  std::optional<Message> take() override {
    next_time_.reset();
    --position_.sequence;
    if (!filter_.is_in_period(next_->root().content->arrival.time)) return std::nullopt;
    return std::exchange(next_, std::nullopt);
  }

 private:
  static constexpr size_t kSlotsPerLook = 4096, kMessagesReadAhead = 32;
  // Arrival times rise with the sequence, but for steps of the wall clock. Steps up to this size hide nothing.
  static constexpr Duration kClockStep = 1min;

  bool may_match(const CopyGroup& copy_group) const {
    if ((filter_.cause || filter_.status || filter_.sent == false) && copy_group.troubled == 0) return false;
    if (!filter_.state) return true;
    if (*filter_.state == MessageState::error) return copy_group.errors > 0;
    if (*filter_.state == MessageState::pending) return copy_group.pending > 0;
    return copy_group.copies > copy_group.pending + copy_group.errors;
  }

  void load(const Transaction& txn, uint64_t root, const Slot& slot) {
    next_ = Snapshot(txn).message(root, engine::ReadDepth::excerpts);
    const WallTime time = next_->root().content->arrival.time;
    // An external message may be stored long after it arrived, and only its end shows that those before it are older.
    const WallTime stored_by = !slot.has(Slot::kExternal) ? time
                               : slot.has(Slot::kRetired) ? wall_now() - (now() - slot.time)
                                                          : WallTime::max();
    const bool damaged = next_->root().damaged;
    if (!damaged && filter_.since && stored_by < *filter_.since - kClockStep) return;
    position_.sequence = root + 1;
    // A damaged message may have lost its time, and must not hold back the rest of its store.
    next_time_ = damaged ? WallTime::max() : time;
  }

  std::optional<Message> next_;
  // The disk has been asked for the candidates from this root on.
  uint64_t read_ahead_to_ = UINT64_MAX;
};

class IndexWalk final : public SearchWalk {
 public:
  IndexWalk(const Database& store, const engine::SearchFilter& filter, SearchPosition from)
      : SearchWalk(store, filter, filter.until ? std::min(from, {*filter.until, 0}) : from) {}

  void look() override {
    if (!std::exchange(has_looked_, true)) read_candidates();
    if (entries_.empty() && !has_all_entries_) read_entries();
    if (entries_.empty()) {
      position_ = kSearchEnd;
      return;
    }
    position_ = {entries_.back().time, entries_.back().sequence + 1};
    next_time_ = position_.time;
  }

  std::optional<Message> take() override {
    next_time_.reset();
    position_ = entries_.back();
    entries_.pop_back();

    const Transaction txn(store_);
    const uint64_t root = read_slot(txn, position_.sequence).root;
    if (fan_outs_.contains(root)) return std::nullopt;
    std::optional<Message> message = Snapshot(txn).message(root, engine::ReadDepth::excerpts);
    if (!message) return std::nullopt;

    // A message is listed at its newest entry alone. A damaged copy cannot say which entries it has.
    const std::optional<FailureEntry> newest = newest_entry(filter_, *message);
    if (!(newest >= position_) && std::ranges::none_of(message->copies, &Copy::damaged)) return std::nullopt;
    if (message->copies.size() > 1) fan_outs_.insert(root);
    if (newest > position_) return std::nullopt;
    return message;
  }

 private:
  static constexpr size_t kEntriesPerLook = 64, kMostCandidates = 4096;

  // A property that few messages have is a shorter way to their entries than the queue is.
  void read_candidates() {
    const Transaction txn(store_);
    const auto roots = PropertyCandidates(txn, filter_, UINT64_MAX).all(kMostCandidates);
    if (!roots) return;
    has_all_entries_ = true;
    for (const uint64_t root : *roots) {
      const auto has_entries = [&](uint64_t member) { return read_slot(txn, member).has(Slot::kIndexed); };
      if (std::ranges::none_of(members_of(txn, root, read_slot(txn, root)), has_entries)) continue;
      const std::optional<Message> message = Snapshot(txn).message(root, engine::ReadDepth::without_bodies);
      const std::optional<FailureEntry> entry = message ? newest_entry(filter_, *message) : std::nullopt;
      if (entry && *entry < position_) entries_.push_back(*entry);
    }
    std::sort(entries_.begin(), entries_.end());
  }

  void read_entries() {
    const Transaction txn(store_);
    std::set<FailureEntry> newest;
    for (const FailureGroup& group : failure_groups(txn, *filter_.queue)) {
      if (!filter_.wants_failure(group.component, group.cause)) continue;
      scan_failures_down(txn, group, position_, [&](const FailureEntry& entry) {
        if (filter_.since && entry.time < *filter_.since) return false;
        newest.insert(entry);
        if (newest.size() > kEntriesPerLook) newest.erase(newest.begin());
        return entry >= *newest.begin();
      });
    }
    entries_.assign(newest.begin(), newest.end());
  }

  // The next candidate is at the back.
  std::vector<FailureEntry> entries_;
  bool has_looked_ = false;
  bool has_all_entries_ = false;
  // Messages that have been dealt with, so that a wide fan-out is not read again for each of its copies.
  std::set<uint64_t> fan_outs_;
};

}  // namespace

std::unique_ptr<SearchWalk> SearchWalk::over(const Database& store, const engine::SearchFilter& filter,
                                             SearchPosition from) {
  if (filter.queue) return std::make_unique<IndexWalk>(store, filter, from);
  return std::make_unique<SlotWalk>(store, filter, from);
}

}  // namespace safegate::store
