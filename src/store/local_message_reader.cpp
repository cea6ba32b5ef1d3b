#include "store/local_message_reader.h"

#include <fmt/core.h>

#include <functional>
#include <map>
#include <unordered_map>

#include "engine/store.h"
#include "store/counters.h"
#include "store/error_groups.h"
#include "store/external_index.h"
#include "store/health_rows.h"
#include "store/search.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

void add_store(const Database& store, engine::Totals& totals) {
  const Transaction txn(store);
  const Counters counters(txn);
  totals.pending += counters.pending;
  totals.error += counters.errors;
  totals.finished += counters.finished;
  totals.errors_expired += counters.errors_expired;
  totals.external_errors += counters.external_errors;
  totals.history_bytes += counters.history_bytes();
  totals.used_bytes += store.used_bytes();
  totals.file_bytes += store.file_bytes();

  uint64_t queued = 0;
  for (const auto& [name, row] : counters.components()) {
    if (engine::is_origin(name)) continue;
    for (const auto field : kComponentFields) totals.components[name].*field += row.totals.*field;
    queued += row.totals.queued;
  }
  if (queued == 0) return;
  scan_slots_up(txn, counters.first_pending, [&](uint64_t sequence, const Slot& slot) {
    if (slot.state != CopyState::pending) return true;
    const Copy copy = Snapshot(txn).copy(sequence, slot, engine::ReadDepth::without_bodies);
    if (!copy.damaged)
      totals.oldest_pending = std::min(totals.oldest_pending.value_or(WallTime::max()), copy.content->arrival.time);
    return copy.damaged;
  });
}

// Receives the oldest copy of a lane, and returns the counter for that lane's copies.
using LaneCounter = std::function<uint64_t&(const Copy& first)>;

// Returns the sequence at which to go on, or zero at the end. A short transaction at a time keeps freed pages usable.
uint64_t count_some_waiting(const Database& store, uint64_t from, std::unordered_map<uint32_t, uint64_t*>& by_lane,
                            const LaneCounter& counter_of) {
  constexpr uint64_t kSlotsAtATime = 262'144;
  const Transaction txn(store);
  uint64_t left = kSlotsAtATime;
  uint64_t next = 0;
  scan_slots_up(txn, std::max(from, Counters(txn).first_pending), [&](uint64_t sequence, const Slot& slot) {
    if (left-- == 0) next = sequence;
    if (next != 0 || slot.state != CopyState::pending) return next == 0;
    uint64_t*& count = by_lane[slot.lane];
    if (count == nullptr) count = &counter_of(Snapshot(txn).copy(sequence, slot, engine::ReadDepth::without_bodies));
    ++*count;
    return true;
  });
  return next;
}

void count_waiting(const std::vector<const Database*>& stores, const LaneCounter& counter_of) {
  for (const Database* store : stores) {
    std::unordered_map<uint32_t, uint64_t*> by_lane;
    for (uint64_t from = 1; from != 0;)
      from = or_exit([&] { return count_some_waiting(*store, from, by_lane, counter_of); });
  }
}

// Returns those copies of an external message that this store keeps.
std::optional<Message> find_external_message(const Database& store, const MessageId& id, engine::ReadDepth depth) {
  const Transaction txn(store);
  Message message;
  for (const ExternalRow& row : external_rows_of(txn, id)) {
    const Slot slot = read_slot(txn, row.sequence);
    if (!slot.exists()) continue;
    Copy& copy = message.copies.emplace_back(Snapshot(txn).copy(row.sequence, slot, depth));
    // The id and the identity come from the index, since a damaged record has lost them.
    copy.id = id;
    copy.identity.key = row.key;
    copy.identity.version = static_cast<uint32_t>(row.version);
  }
  if (message.copies.empty()) return std::nullopt;
  return message;
}

}  // namespace

LocalMessageReader::LocalMessageReader(const DataFolder& folder) {
  for (size_t number = 0; number < folder.stores(); ++number) stores_.push_back(&folder.store(number));
}

std::optional<Message> LocalMessageReader::find(const MessageId& id, engine::ReadDepth depth) const {
  if (id.is_external()) return or_exit([&] { return find_external_message(*stores_[kExternalCopyStore], id, depth); });
  if (id.store >= stores_.size()) return std::nullopt;
  return or_exit([&]() -> std::optional<Message> {
    const Transaction txn(*stores_[id.store]);
    std::optional<Message> message = Snapshot(txn).message(id.sequence, depth);
    if (!message || message->root().id != id) return std::nullopt;
    return message;
  });
}

Result<engine::SearchPage> LocalMessageReader::search(const engine::SearchFilter& filter, std::string_view cursor,
                                                      size_t limit, Duration time_budget) const {
  // A search writes nothing, so only damage says anything against what the gateway goes on to store.
  try {
    return store::search(stores_, filter, cursor, limit, time_budget);
  } catch (const StoreError& error) {
    if (error.is_damage()) exit_on(error);
    throw std::runtime_error(fmt::format("a store cannot be searched: {}", error.what()));
  }
}

engine::Totals LocalMessageReader::totals() const {
  engine::Totals totals;
  for (const Database* store : stores_) or_exit([&] { add_store(*store, totals); });
  return totals;
}

std::vector<engine::Backlog> LocalMessageReader::backlogs(engine::BacklogOrder, const engine::KeyRange&) const {
  std::map<std::pair<std::string, std::string>, engine::Backlog> found;
  count_waiting(stores_, [&](const Copy& first) -> uint64_t& {
    const engine::Backlog empty{first.destination, first.component, 0, WallTime::max()};
    engine::Backlog& backlog = found.try_emplace({empty.key, empty.output}, empty).first->second;
    backlog.oldest_arrival = std::min(backlog.oldest_arrival, first.content->arrival.time);
    return backlog.copies;
  });
  std::vector<engine::Backlog> backlogs;
  for (auto& [name, backlog] : found) {
    if (!backlog.key.empty()) backlogs.push_back(std::move(backlog));
  }
  return backlogs;
}

std::vector<engine::OutputBacklog> LocalMessageReader::output_backlogs() const {
  std::map<std::string, engine::OutputBacklog> found;
  count_waiting(stores_, [&](const Copy& first) -> uint64_t& {
    engine::OutputBacklog& backlog = found[first.component];
    backlog.output = first.component;
    if (!first.damaged) backlog.oldest_arrival = std::min(backlog.oldest_arrival, first.content->arrival.time);
    const Event* failure = last_failed_attempt(first);
    if (failure != nullptr && (!backlog.last_failure || backlog.last_failure->time < failure->time)) {
      backlog.last_failure = *failure;
      backlog.failing_copy = first.id_text();
    }
    return backlog.copies;
  });
  std::vector<engine::OutputBacklog> backlogs;
  for (auto& [name, backlog] : found) backlogs.push_back(std::move(backlog));
  return backlogs;
}

std::vector<engine::LaneHealth> LocalMessageReader::stored_health() const {
  return or_exit([&] { return read_health_rows(stores_); });
}

std::vector<engine::LaneHealth> LocalMessageReader::health_of_waiting() const {
  std::vector<engine::LaneHealth> lanes;
  uint64_t copies = 0;
  count_waiting(stores_, [&](const Copy& first) -> uint64_t& {
    if (const Event* failure = last_failed_attempt(first)) {
      lanes.push_back({.output = first.component,
                       .origin = first.destination,
                       .failures = 1,
                       .failing_since = failure->time,
                       .last_error = failure->detail,
                       .last_status = failure->status,
                       .last_error_time = failure->time});
    }
    return copies;
  });
  return lanes;
}

TextMap<std::vector<engine::MinuteCounts>> LocalMessageReader::throughput(Instant now) const {
  TextMap<std::vector<engine::MinuteCounts>> all;
  or_exit([&] {
    for (const Database* store : stores_) {
      const Transaction txn(*store);
      const Counters counters(txn);
      for (const auto& [name, row] : counters.components()) {
        if (engine::is_origin(name)) continue;
        const ThroughputSample present{minute_of(now), row.totals.sent_total, row.totals.failed_total};
        std::ranges::copy(read_throughput(txn, name, present), std::back_inserter(all[name]));
      }
    }
  });
  return all;
}

std::vector<engine::ErrorGroup> LocalMessageReader::error_groups() const {
  return or_exit([&] { return count_error_groups(stores_); });
}

}  // namespace safegate::store
