#include "store/folder_archive.h"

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

}  // namespace safegate::store
