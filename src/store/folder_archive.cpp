#include "store/folder_archive.h"

#include <map>
#include <unordered_map>

#include "engine/store.h"
#include "store/ledger.h"
#include "store/search.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

void add_store(const Environment& store, engine::Totals& totals) {
  const Transaction txn(store, Transaction::Access::read);
  const Ledger ledger(txn);
  totals.pending += ledger.pending;
  totals.error += ledger.errors;
  totals.finished += ledger.finished;
  totals.errors_expired += ledger.errors_expired;
  totals.history_bytes += ledger.history_bytes;
  totals.used_bytes += txn.used_bytes();
  totals.file_bytes += store.file_bytes();

  uint64_t queued = 0;
  for (const auto& [name, row] : ledger.components()) {
    if (engine::is_origin(name)) continue;
    for (const auto field : kComponentFields) totals.components[name].*field += row.totals.*field;
    queued += row.totals.queued;
  }
  if (queued == 0) return;
  scan_slots_up(txn, ledger.first_pending, [&](uint64_t sequence, const Slot& slot) {
    if (slot.state != CopyState::pending) return true;
    const Copy copy = Snapshot(txn).copy(sequence, slot, engine::Depth::without_bodies);
    if (!copy.damaged)
      totals.oldest_pending = std::min(totals.oldest_pending.value_or(WallTime::max()), copy.content->arrival.time);
    return copy.damaged;
  });
}

using Backlogs = std::map<std::pair<std::string, std::string>, engine::Backlog>;

// Says where to go on, or zero at the end. A short transaction at a time keeps freed pages usable.
uint64_t count_some_waiting(const Environment& store, uint64_t from,
                            std::unordered_map<uint32_t, engine::Backlog*>& by_lane, Backlogs& backlogs) {
  constexpr uint64_t kSlotsAtATime = 262'144;
  const Transaction txn(store, Transaction::Access::read);
  uint64_t left = kSlotsAtATime;
  uint64_t next = 0;
  scan_slots_up(txn, std::max(from, Ledger(txn).first_pending), [&](uint64_t sequence, const Slot& slot) {
    if (left-- == 0) next = sequence;
    if (next != 0 || slot.state != CopyState::pending) return next == 0;
    engine::Backlog*& backlog = by_lane[slot.lane];
    if (backlog == nullptr) {
      const Copy first = Snapshot(txn).copy(sequence, slot, engine::Depth::without_bodies);
      const engine::Backlog empty{first.destination, first.component, 0, WallTime::max()};
      backlog = &backlogs.try_emplace({empty.origin, empty.output}, empty).first->second;
      backlog->oldest_arrival = std::min(backlog->oldest_arrival, first.content->arrival.time);
    }
    ++backlog->copies;
    return true;
  });
  return next;
}

}  // namespace

FolderArchive::FolderArchive(const Folder& folder) {
  for (size_t number = 0; number < folder.stores(); ++number) stores_.push_back(&folder.store(number));
}

std::optional<Message> FolderArchive::find(const MessageId& id, engine::Depth depth) const {
  if (id.store >= stores_.size()) return std::nullopt;
  return or_exit([&]() -> std::optional<Message> {
    const Transaction txn(*stores_[id.store], Transaction::Access::read);
    std::optional<Message> message = Snapshot(txn).message(id.sequence, depth);
    if (!message || message->root().id != id) return std::nullopt;
    return message;
  });
}

Result<engine::Page> FolderArchive::search(const engine::Filter& filter, std::string_view cursor, size_t limit,
                                           Duration patience) const {
  return or_exit([&] { return store::search(stores_, filter, cursor, limit, patience); });
}

engine::Totals FolderArchive::totals() const {
  engine::Totals totals;
  for (const Environment* store : stores_) or_exit([&] { add_store(*store, totals); });
  return totals;
}

std::vector<engine::Backlog> FolderArchive::backlogs() const {
  Backlogs found;
  for (const Environment* store : stores_) {
    std::unordered_map<uint32_t, engine::Backlog*> by_lane;
    for (uint64_t from = 1; from != 0;)
      from = or_exit([&] { return count_some_waiting(*store, from, by_lane, found); });
  }
  std::vector<engine::Backlog> backlogs;
  for (auto& [name, backlog] : found) {
    if (!backlog.origin.empty()) backlogs.push_back(std::move(backlog));
  }
  return backlogs;
}

}  // namespace safegate::store
