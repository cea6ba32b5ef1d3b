#include "cluster/replica/export.h"

#include <algorithm>

#include "base/log.h"
#include "base/units.h"
#include "cluster/replica/apply.h"
#include "store/error.h"
#include "store/external_index.h"
#include "store/failure_index.h"
#include "store/runs.h"
#include "store/snapshot.h"

namespace safegate::cluster {
namespace {

constexpr uint64_t kBytesPerExport = kMiB, kBytesPerSmallEntry = 256;

std::vector<uint64_t> sorted_once(std::vector<uint64_t> numbers) {
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

}  // namespace

std::vector<uint64_t> unfinished_roots(const store::Transaction& txn) {
  std::vector<uint64_t> sequences;
  for (const auto& [table, part] : {std::pair(store::Table::queue, 2), std::pair(store::Table::order_positions, 0)}) {
    store::Cursor cursor(txn, table);
    for (auto row = cursor.first(); row; row = cursor.next()) sequences.push_back(store::key_part(row->key, part));
  }
  for (const store::FailureGroup& group : store::failure_groups(txn, engine::FailureQueue::error)) {
    store::scan_failures_up(txn, group, [&](const store::FailureEntry& entry) {
      sequences.push_back(entry.sequence);
      return true;
    });
  }
  std::ranges::sort(sequences);
  for (uint64_t& sequence : sequences) sequence = store::read_slot(txn, sequence).root;
  std::erase(sequences, 0);
  return sorted_once(std::move(sequences));
}

std::vector<uint64_t> document_sequences(const store::Transaction& txn) {
  std::vector<uint64_t> sequences;
  store::Cursor cursor(txn, store::Table::documents);
  for (auto row = cursor.first(); row; row = cursor.next())
    sequences.push_back(store::from_bytes<uint64_t>(row->value));
  return sorted_once(std::move(sequences));
}

Export::Export(std::span<const store::Database* const> stores, Scope scope) : scope_(scope) {
  store::or_exit([&] {
    for (const store::Database* each : scope == Scope::snapshot ? stores.first(1) : stores) txns_.emplace_back(*each);
    bookmark_ = Bookmark::read(txns_.front());
  });
}

bool Export::wants(uint64_t sequence) const {
  return scope_ == Scope::snapshot ? sequence >= bookmark_.replicated_from
                                   : store_ != store::kExternalCopyStore || sequence < bookmark_.offer_below;
}

std::vector<Entry> Export::next() {
  store::or_exit([this] {
    for (bytes_ = 0; stage_ != Stage::ended && bytes_ < kBytesPerExport;) {
      if (stage_ == Stage::stops) {
        if (scope_ == Scope::snapshot) entries_.emplace_back(Stops{stopped_in(txn(), store::Counters(txn()))});
        begin(Stage::documents);
      } else if (stage_ == Stage::documents) {
        if (!add_document()) begin(Stage::dedup_keys);
      } else if (stage_ == Stage::dedup_keys) {
        if (!add_dedup_key()) begin(Stage::messages);
      } else if (!add_message()) {
        ++store_ < txns_.size() ? begin(Stage::dedup_keys) : void(stage_ = Stage::ended);
      }
    }
  });
  return std::exchange(entries_, {});
}

void Export::begin(Stage stage) {
  stage_ = stage;
  if (stage == Stage::dedup_keys) {
    key_ = keys_.emplace(txn(), store::Table::dedup).first();
    return;
  }
  left_ = stage == Stage::documents ? document_sequences(txn()) : unfinished_roots(txn());
  std::erase_if(left_, [this](uint64_t sequence) { return !wants(sequence); });
  std::ranges::reverse(left_);
}

bool Export::add_document() {
  if (left_.empty()) return false;
  std::optional<store::Document> document = store::read_document_in_slot(txn(), left_.back());
  left_.pop_back();
  if (!document) return true;
  if (document->damaged) {
    log::error("cluster: the document {} is damaged on this node, and is not passed on", document->key);
    return true;
  }
  bytes_ += kBytesPerSmallEntry + document->value.size();
  entries_.emplace_back(DocumentWrite{document->key, 0, document});
  return true;
}

bool Export::add_dedup_key() {
  if (!key_) return false;
  const std::array<uint64_t, 2> key{store::key_part(key_->key), store::key_part(key_->key, 1)};
  const auto claim = store::from_bytes<store::DedupIndex::Claim>(key_->value);
  key_ = keys_->next();
  const WallTime expires = bookmark_.time_of(claim.expires);
  if (expires <= bookmark_.log_time || bookmark_.is_scoped(key[1]) != (scope_ == Scope::snapshot)) return true;
  // Such a key would make the log refuse the imported copy that this offer has too.
  if (scope_ == Scope::offer && claim.request_digest == kImportMark) return true;
  // A key that the store took by itself has only the sequence of its message.
  const bool is_own = scope_ == Scope::offer && store::run_of(txn(), claim.sequence) == claim.run;
  const MessageId id = is_own ? MessageId{claim.run, txn().store_number(), claim.sequence}
                              : store::unpack_place(claim.run, claim.sequence);
  bytes_ += kBytesPerSmallEntry;
  entries_.emplace_back(DedupKey{key, claim.request_digest, id, expires});
  return true;
}

bool Export::add_message() {
  if (left_.empty()) return false;
  const uint64_t root = left_.back();
  left_.pop_back();
  std::optional<Message> message = store::Snapshot(txn()).message(root, engine::ReadDepth::whole);
  if (!message) return true;
  if (store::read_slot(txn(), root).has(store::Slot::kExternal)) {
    const auto named = std::ranges::find_if(message->copies, &Copy::is_external);
    if (named == message->copies.end()) {
      log::error("cluster: a message is too damaged on this node to be passed on");
      return true;
    }
    // Only the index has the identity of a copy whose state is damaged.
    if (!std::ranges::all_of(message->copies, &Copy::is_external))
      message = store::read_external_message(txn(), named->id, engine::ReadDepth::whole);
    if (!message) return true;
  }
  Insert insert{.reason = scope_ == Scope::snapshot ? Insert::Reason::restored : Insert::Reason::offered};
  for (const Copy& copy : message->copies) {
    const auto position = txn().get(store::Table::order_positions, store::Key(copy.handle.sequence));
    insert.ordinals.push_back(store::from_bytes<store::OrderPosition>(position.value_or("")).ordinal);
  }
  insert.message = std::move(*message);
  make_external(insert.message);
  bytes_ += weight_of(insert.message);
  entries_.emplace_back(std::move(insert));
  return true;
}

}  // namespace safegate::cluster
