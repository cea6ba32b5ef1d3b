#include "store/backlogs.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "store/codec.h"
#include "store/counters.h"
#include "store/lanes.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// A short transaction at a time keeps freed pages usable, and bounds the lanes that are remembered meanwhile.
constexpr uint64_t kPendingSlotsAtATime = 65'536;
constexpr size_t kFailedLanesRead = 10'000;

// The key, the output and the sender.
using BacklogName = std::tuple<std::string, std::string, std::string>;

using OutputAndSender = std::pair<std::string, std::string>;

struct BacklogCount {
  uint64_t copies = 0;
  uint64_t oldest_sequence = UINT64_MAX;
};

Copy pending_head(const Transaction& txn, uint64_t sequence) {
  return Snapshot(txn).copy(sequence, read_slot(txn, sequence), engine::ReadDepth::without_bodies);
}

std::map<BacklogName, BacklogCount> count_backlogs(const Transaction& txn, engine::BacklogOrder order,
                                                   const engine::KeyRange& range) {
  std::map<BacklogName, BacklogCount> counts;
  size_t keys = 0;
  scan_lanes(txn, order, range.from, [&](uint32_t number, LaneRow&& lane) {
    engine::LaneName& name = lane.name;
    std::string key = order == engine::BacklogOrder::by_flow ? engine::flow_key(name.owner) : name.destination;
    const bool is_new_key = counts.empty() || std::get<0>(counts.rbegin()->first) != key;
    if ((is_new_key && keys == range.limit) || (range.is_one_key && key != range.from)) return false;
    BacklogCount own{lane.awaiting};
    Cursor queue(txn, Table::queue, Key(number));
    for (auto row = queue.first(); row; row = queue.next()) {
      ++own.copies;
      own.oldest_sequence = std::min(own.oldest_sequence, key_part(row->key, 2));
    }
    if (own.copies == 0) return true;
    keys += is_new_key ? 1 : 0;
    BacklogCount& sum = counts[{std::move(key), std::move(name.component), std::move(name.owner.sender)}];
    sum = {sum.copies + own.copies, std::min(sum.oldest_sequence, own.oldest_sequence)};
    return true;
  });
  return counts;
}

// A pending copy, as scan_pending() comes upon it.
struct PendingCopy {
  const Transaction& txn;
  uint64_t sequence;
  const OutputAndSender& output_and_sender;
  // The copy has met a failure, and no earlier one that was seen in its lane had.
  bool is_first_failed;
};

void scan_pending(const Database& store, const std::function<void(const PendingCopy&)>& visit) {
  struct SeenLane {
    OutputAndSender output_and_sender;
    bool has_failed = false;
  };
  for (uint64_t from = 1; from != 0;) {
    const Transaction txn(store);
    std::unordered_map<uint32_t, SeenLane> lanes;
    uint64_t left = kPendingSlotsAtATime;
    scan_slots_up(txn, std::max(std::exchange(from, 0), Counters(txn).first_pending),
                  [&](uint64_t sequence, const Slot& slot) {
                    if (left-- == 0) from = sequence;
                    if (from != 0 || slot.state != CopyState::pending) return from == 0;
                    const auto [lane, is_new] = lanes.try_emplace(slot.lane);
                    SeenLane& seen = lane->second;
                    if (is_new) {
                      engine::LaneName name = read_lane(txn, slot.lane).name;
                      seen.output_and_sender = {std::move(name.component), std::move(name.owner.sender)};
                    }
                    visit({txn, sequence, seen.output_and_sender,
                           slot.has(Slot::kTroubled) && !std::exchange(seen.has_failed, true)});
                    return true;
                  });
  }
}

}  // namespace

std::vector<engine::Backlog> read_backlogs(const std::vector<const Database*>& stores, engine::BacklogOrder order,
                                           const engine::KeyRange& range) {
  std::map<BacklogName, engine::Backlog> merged;
  for (const Database* store : stores) {
    const Transaction txn(*store);
    for (const auto& [name, count] : count_backlogs(txn, order, range)) {
      const auto& [key, output, sender] = name;
      engine::Backlog& backlog =
          merged.try_emplace(name, engine::Backlog{key, output, 0, wall_now(), sender}).first->second;
      backlog.copies += count.copies;
      if (count.oldest_sequence == UINT64_MAX) continue;
      const Copy oldest = pending_head(txn, count.oldest_sequence);
      if (oldest.damaged || oldest.content->arrival.time > backlog.oldest_arrival) continue;
      backlog.oldest_arrival = oldest.content->arrival.time;
      const Event* failure = last_failed_attempt(oldest);
      backlog.last_failure = failure != nullptr ? std::optional(*failure) : std::nullopt;
    }
  }
  std::vector<engine::Backlog> backlogs;
  size_t keys = 0;
  for (auto& [name, backlog] : merged) {
    if ((backlogs.empty() || backlogs.back().key != backlog.key) && keys++ == range.limit) break;
    backlogs.push_back(std::move(backlog));
  }
  return backlogs;
}

std::vector<engine::OutputBacklog> read_output_backlogs(const std::vector<const Database*>& stores) {
  std::map<OutputAndSender, engine::OutputBacklog> found;
  for (const Database* store : stores) {
    std::map<OutputAndSender, size_t> records_read;
    scan_pending(*store, [&](const PendingCopy& pending) {
      engine::OutputBacklog& backlog = found[pending.output_and_sender];
      ++backlog.copies;
      size_t& read = records_read[pending.output_and_sender];
      if (read > 0 && (!pending.is_first_failed || read == kFailedLanesRead)) return;
      const Copy copy = pending_head(pending.txn, pending.sequence);
      if (copy.damaged) return;
      ++read;
      backlog.oldest_arrival = std::min(backlog.oldest_arrival, copy.content->arrival.time);
      const Event* failure = last_failed_attempt(copy);
      if (failure != nullptr && (!backlog.last_failure || backlog.last_failure->time < failure->time)) {
        backlog.last_failure = *failure;
        backlog.failing_copy = copy.id_text();
      }
    });
  }
  std::vector<engine::OutputBacklog> backlogs;
  for (auto& [name, backlog] : found) {
    std::tie(backlog.output, backlog.sender) = name;
    backlogs.push_back(std::move(backlog));
  }
  return backlogs;
}

std::vector<engine::LaneHealth> read_health_of_waiting(const std::vector<const Database*>& stores) {
  std::vector<engine::LaneHealth> lanes;
  for (const Database* store : stores) {
    scan_pending(*store, [&](const PendingCopy& pending) {
      if (!pending.is_first_failed || lanes.size() == kFailedLanesRead) return;
      const Copy copy = pending_head(pending.txn, pending.sequence);
      const Event* failure = last_failed_attempt(copy);
      if (failure == nullptr) return;
      lanes.push_back({.output = copy.component,
                       .origin = copy.destination,
                       .failures = 1,
                       .failing_since = failure->time,
                       .last_error = failure->detail,
                       .last_status = failure->status,
                       .last_error_time = failure->time});
    });
  }
  return lanes;
}

}  // namespace safegate::store
