#include "store/transaction.h"

#include <cerrno>

#include "base/units.h"

namespace safegate::store {

Transaction::OwnChanges::OwnChanges() { tables.resize(kTables); }

std::string_view Transaction::OwnChanges::keep(std::string_view bytes) {
  if (bytes.empty()) return {};
  auto* kept = static_cast<char*>(memory.allocate(bytes.size(), 1));
  return {kept, bytes.copy(kept, bytes.size())};
}

std::optional<std::string_view> Transaction::get(Table table, std::string_view key) const {
  if (const OwnTable* rows = own(table)) {
    if (const auto found = rows->find(key); found != rows->end()) {
      const auto& [kind, value] = found->second;
      return kind && *kind != RowChange::Kind::erase ? std::optional(value) : std::nullopt;
    }
  }
  for (auto each = version_->runs.rbegin(); each != version_->runs.rend(); ++each) {
    const Run& run = **each;
    const size_t index = run.lower_bound(table, key);
    if (index == run.range_of(table).end) continue;
    const RowChange change = run[index];
    if (change.row.key != key) continue;
    return change.kind != RowChange::Kind::erase ? std::optional(change.row.value) : std::nullopt;
  }
  return lmdb_->get(table, key);
}

void Transaction::change(const RowChange& change) {
  // LMDB would refuse such a key only at the checkpoint, and again at every start.
  if (change.row.key.empty() || change.row.key.size() > kMaxKeyBytes) throw StoreError(ENAMETOOLONG);
  if (!changes_) changes_ = std::make_unique<OwnChanges>();
  OwnTable& rows = changes_->tables[static_cast<size_t>(change.table)];
  const bool is_last = rows.empty() || rows.rbegin()->first < change.row.key;
  const auto place = is_last ? rows.end() : rows.lower_bound(change.row.key);
  const std::string_view value = changes_->keep(change.row.value);
  if (place == rows.end() || place->first != change.row.key) {
    rows.emplace_hint(place, changes_->keep(change.row.key), OwnChange{change.kind, value});
    return;
  }
  OwnChange& earlier = place->second;
  earlier = {earlier.kind ? RowChange::combine(*earlier.kind, change.kind) : change.kind, value};
}

Run Transaction::changes() const {
  Run run;
  for (size_t table = 0; changes_ && table < kTables; ++table) {
    for (const auto& [key, change] : changes_->tables[table]) {
      if (change.kind) run.add({static_cast<Table>(table), *change.kind, {key, change.value}});
    }
  }
  return run;
}

std::optional<Record> Transaction::record(Extent extent, uint64_t sequence) const {
  const auto read = [&](const SegmentName& name, std::string_view bytes, uint64_t start) -> std::optional<Record> {
    if (extent.offset() - start > bytes.size()) return std::nullopt;
    auto record = read_record(bytes.substr(extent.offset() - start), name, extent.offset());
    if (!record || record->extent != extent || record->header.sequence() != sequence) return std::nullopt;
    return record;
  };
  if (unwritten_ != nullptr && extent.segment() == unwritten_->segment().number &&
      extent.offset() >= unwritten_->offset()) {
    return read(unwritten_->segment(), unwritten_->bytes(), unwritten_->offset());
  }
  const auto found = segments().find(extent.segment());
  if (found == segments().end()) return std::nullopt;
  return read(found->second->name(), found->second->bytes(), 0);
}

void Transaction::read_ahead(std::span<const Extent> records) const {
  constexpr uint64_t kLargestGap = 16 * kKiB;
  for (size_t first = 0, next = 0; first < records.size(); first = next) {
    uint64_t end = records[first].position;
    for (; next < records.size() && records[next].position - end <= kLargestGap; ++next) {
      end = records[next].position + records[next].size;
    }
    if (const auto found = segments().find(records[first].segment()); found != segments().end()) {
      found->second->read_ahead(records[first].offset(), end - records[first].position);
    }
  }
}

std::optional<Row> Cursor::place(std::string_view key, bool forward) {
  forward_ = forward;
  lmdb_row_ = forward ? lmdb_.at_or_after(key) : lmdb_.before(key);
  runs_.clear();
  for (const auto& run : txn_.version_->runs) {
    const Run::Range range = run->range_of(table_);
    const size_t bound = run->lower_bound(table_, key);
    const RunRest rest{run.get(), forward ? bound : range.begin, forward ? range.end : bound};
    if (rest.begin < rest.end) runs_.push_back(rest);
  }
  own_.reset();
  if (const Transaction::OwnTable* rows = txn_.own(table_)) {
    own_ = rows->lower_bound(key);
    if (!forward) {
      advance_own();
    } else if (*own_ == rows->end()) {
      own_.reset();
    }
  }
  return step();
}

void Cursor::advance_own() {
  const Transaction::OwnTable& rows = *txn_.own(table_);
  if (forward_ ? ++*own_ == rows.end() : *own_ == rows.begin()) {
    own_.reset();
  } else if (!forward_) {
    --*own_;
  }
}

// Takes the nearest key from every source that has it. The newest of them says whether the row exists.
std::optional<Row> Cursor::step() {
  for (;;) {
    std::optional<Row> nearest = lmdb_row_;
    bool exists = true;
    const auto consider = [&](const Row& row, bool is_present) {
      if (nearest && (forward_ ? nearest->key < row.key : nearest->key > row.key)) return;
      nearest = row;
      exists = is_present;
    };
    for (const RunRest& rest : runs_) {
      if (rest.begin == rest.end) continue;
      const RowChange change = front_of(rest);
      consider(change.row, change.kind != RowChange::Kind::erase);
    }
    if (own_) {
      const auto& [key, change] = **own_;
      consider({key, change.value}, change.kind && *change.kind != RowChange::Kind::erase);
    }
    if (!nearest || !nearest->key.starts_with(prefix_)) return std::nullopt;

    if (lmdb_row_ && lmdb_row_->key == nearest->key) lmdb_row_ = forward_ ? lmdb_.next() : lmdb_.previous();
    for (RunRest& rest : runs_) {
      if (rest.begin < rest.end && front_of(rest).row.key == nearest->key) forward_ ? ++rest.begin : --rest.end;
    }
    if (own_ && (*own_)->first == nearest->key) advance_own();
    if (exists) return nearest;
  }
}

}  // namespace safegate::store
