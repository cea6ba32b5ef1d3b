#include "cluster/replica/restore.h"

#include <algorithm>

#include "cluster/replica/export.h"
#include "store/external_index.h"

namespace safegate::cluster {
namespace {

constexpr size_t kKeysSeenPerCommit = 65'536, kSweptPerCommit = 4096;

}  // namespace

Bookmark begin_restore(store::WriteTransaction& write_txn, const LogPosition& position) {
  store::Transaction& txn = write_txn.txn();
  Bookmark bookmark = Bookmark::read(txn);
  if (txn.get(store::Table::meta, store::kRebuiltKey)) txn.erase(store::Table::meta, store::kRebuiltKey);
  bookmark.replicated_from = write_txn.writer_state().counters.next_sequence;
  if (bookmark.position.epoch != position.epoch) bookmark.offer_below = bookmark.replicated_from;
  bookmark.is_swept = 0;
  bookmark.position = position;
  bookmark.log_time = {};
  bookmark.dedup_lead = write_txn.now().instant.time_since_epoch() - write_txn.now().wall.time_since_epoch();
  bookmark.write(txn);
  write_txn.writer_state().dedup.horizon = {};
  return bookmark;
}

bool erase_dedup_keys(store::WriteTransaction& write_txn, std::string& from) {
  store::Transaction& txn = write_txn.txn();
  const Bookmark bookmark = Bookmark::read(txn);
  store::Cursor cursor(txn, store::Table::dedup);
  auto row = cursor.at_or_after(from);
  for (size_t left = kKeysSeenPerCommit; row && left > 0; row = cursor.next(), --left) {
    if (bookmark.is_scoped(store::key_part(row->key, 1))) txn.erase(store::Table::dedup, row->key);
  }
  if (row) from = row->key;
  return row.has_value();
}

bool Sweep::run(store::WriteTransaction& write_txn) {
  write_txn.flush_slots();
  store::Transaction& txn = write_txn.txn();
  if (!sequences) {
    sequences = unfinished_roots(txn);
    std::ranges::copy(document_sequences(txn), std::back_inserter(*sequences));
    if (txn.store_number() == store::kExternalCopyStore)
      std::erase_if(*sequences, [from = Bookmark::read(txn).replicated_from](uint64_t each) { return each >= from; });
  }
  for (reached = done; reached < std::min(done + kSweptPerCommit, sequences->size()); ++reached) {
    const uint64_t sequence = (*sequences)[reached];
    if (write_txn.slot(sequence).is_document()) {
      Copy unused;
      store::DocumentChange(*store::read_document_in_slot(txn, sequence), std::nullopt).apply(write_txn, unused);
    } else if (write_txn.slot(sequence).exists()) {
      write_txn.erase_message(sequence);
    }
  }
  return reached < sequences->size();
}

}  // namespace safegate::cluster
