#include "store/local_message_reader.h"

#include <fmt/core.h>

#include <functional>
#include <map>

#include "engine/store.h"
#include "store/backlogs.h"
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
  totals.history_bytes += counters.history_bytes();
  totals.used_bytes += store.used_bytes();
  totals.file_bytes += store.file_bytes();

  for (const auto& [name, row] : counters.senders()) {
    for (const auto field : kSenderFields) totals.senders[name].*field += row.totals.*field;
  }

  uint64_t queued = 0;
  for (const auto& [name, row] : counters.components()) {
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

}  // namespace

LocalMessageReader::LocalMessageReader(const DataFolder& folder) {
  for (size_t number = 0; number < folder.stores(); ++number) stores_.push_back(&folder.store(number));
}

std::optional<Message> LocalMessageReader::find(const MessageId& id, engine::ReadDepth depth) const {
  return or_exit([&] {
    std::optional<Message> message;
    if (id.store < stores_.size()) {
      const Transaction txn(*stores_[id.store]);
      message = Snapshot(txn).message(id.sequence, depth);
    }
    if (message && message->root().id == id) return message;
    return read_external_message(Transaction(*stores_[kExternalCopyStore]), id, depth);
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

std::vector<engine::Backlog> LocalMessageReader::backlogs(engine::BacklogOrder order,
                                                          const engine::KeyRange& range) const {
  return or_exit([&] { return read_backlogs(stores_, order, range); });
}

std::vector<engine::OutputBacklog> LocalMessageReader::output_backlogs() const {
  return or_exit([&] { return read_output_backlogs(stores_); });
}

std::vector<engine::LaneHealth> LocalMessageReader::stored_health() const {
  return or_exit([&] { return read_health_rows(stores_); });
}

std::vector<engine::LaneHealth> LocalMessageReader::health_of_waiting() const {
  return or_exit([&] { return read_health_of_waiting(stores_); });
}

TextMap<std::vector<engine::MinuteCounts>> LocalMessageReader::throughput(Instant now) const {
  TextMap<std::vector<engine::MinuteCounts>> all;
  or_exit([&] {
    for (const Database* store : stores_) {
      const Transaction txn(*store);
      const Counters counters(txn);
      for (const auto& [name, row] : counters.components()) {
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
