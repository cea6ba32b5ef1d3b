#include "store/rebuild.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "base/log.h"
#include "store/codec.h"
#include "store/index_builder.h"
#include "store/journal/replay.h"
#include "store/recovery.h"
#include "store/state_label.h"

namespace safegate::store {
namespace {

// These tables do not follow from the records.
constexpr Table kCarriedTables[] = {Table::meta, Table::dedup, Table::tombstones};

struct Salvage {
  std::optional<JournalPosition> checkpoint;
  bool has_lost_rows = false;
};

// Takes the rows that are still sound.
Salvage salvage_rows(const StoreLocation& location, IndexBuilder& builder) {
  Salvage salvage;
  constexpr int kMostFailures = 1000;
  try {
    const LmdbFile index(location.index_path(), LmdbFile::OpenMode::read_alone, location.map_bytes);
    const LmdbReader reader(index);
    for (const Table table : kCarriedTables) {
      LmdbCursor cursor(reader, table);
      for (int failures = 0; failures < kMostFailures;) {
        try {
          while (const auto row = cursor.next()) builder.put_row(table, *row);
          break;
        } catch (const StoreError& error) {
          if (error.damaged_index() != index.path()) throw;
          ++failures;
          salvage.has_lost_rows = true;
        }
      }
    }
    salvage.checkpoint = Checkpoint::read(reader).position;
  } catch (const StoreError& error) {
    if (error.damaged_index() != location.index_path()) throw;
    salvage.has_lost_rows = true;
  }
  return salvage;
}

void carry_rows_from_redo(const Segments& segments, JournalPosition from, IndexBuilder& builder) {
  replay(segments, from, [&](std::string_view redo) {
    const Run run = Run::parse(redo).value_or(Run());
    for (const Table table : kCarriedTables) {
      for (size_t index = run.range_of(table).begin; index < run.range_of(table).end; ++index) {
        // A row that was erased does no harm: a claim has expired, and a tombstone is still true.
        if (run[index].kind != RowChange::Kind::erase) builder.put_row(table, run[index].row);
      }
    }
  });
}

struct FoundRecord {
  // Of a copy's records the contents come first, and of each kind the latest. Of two that compaction has
  // made equal the original is first, since a power cut may have torn the pack.
  auto rank() const { return std::tuple(sequence, kind, ~stamp, extent.position); }

  uint64_t sequence;
  uint64_t stamp;
  Extent extent;
  RecordKind kind;
};

class Rebuilder {
 public:
  Rebuilder(IndexBuilder& builder, const Segments& segments)
      : builder_(builder), erased_(read_tombstones(builder.txn())) {
    for (const auto& [number, segment] : segments) {
      unreadable_bytes += scan_records(*segment, [&](const Record& record) {
        const RecordHeader& header = record.header;
        if (header.kind() > RecordKind::state) return;
        records_.push_back({header.sequence(), header.stamp, record.extent, header.kind()});
        last_stamp_ = std::max(last_stamp_, header.stamp);
      });
    }
    std::ranges::sort(records_, {}, &FoundRecord::rank);
  }

  void run() {
    for (std::span<const FoundRecord> rest = records_; !rest.empty();) {
      const auto is_of_another = [&](const FoundRecord& each) { return each.sequence != rest.front().sequence; };
      const auto count = static_cast<size_t>(std::ranges::find_if(rest, is_of_another) - rest.begin());
      restore_copy(rest.first(count));
      rest = rest.subspan(count);
    }
    const uint64_t last =
        std::max(records_.empty() ? 0 : records_.back().sequence, erased_.empty() ? 0 : erased_.back());
    unfinished = builder_.finish(last + 1, last_stamp_ + 1, true);
  }

  uint64_t copies = 0;
  uint64_t unfinished = 0;
  uint64_t unreadable_bytes = 0;

 private:
  // A message exists for as long as its first content does, unless a tombstone says that it was erased.
  void restore_copy(std::span<const FoundRecord> records) {
    const FoundRecord& first = records.front();
    const uint64_t sequence = first.sequence;
    const bool is_root = first.kind == RecordKind::root_content;
    if (is_root && std::ranges::binary_search(erased_, sequence)) return;

    // A root whose states are all damaged is pending, so that it is reported in the Error Queue.
    StateLabel label{{.root = sequence, .state = CopyState::pending}};
    label.slot.set_record(RecordKind::state, {first.extent.position, 0});
    for (const FoundRecord& found : records) {
      if (found.kind != RecordKind::state) continue;
      const auto record = builder_.txn().record(found.extent, sequence);
      const auto head = record ? record->head(builder_.txn().keys(), unsealed_) : std::nullopt;
      if (const auto readable = head ? decode_label(*head, sequence) : std::nullopt) {
        label = *readable;
        label.slot.set_record(RecordKind::state, found.extent);
        break;
      }
    }
    if (!is_root && (label.slot.root == sequence || !builder_.has_copy(label.slot.root))) return;
    if (first.kind != RecordKind::state) label.slot.set_record(first.kind, first.extent);
    builder_.add_copy(sequence, label.slot, label.ordinal);
    ++copies;
  }

  IndexBuilder& builder_;
  const std::vector<uint64_t> erased_;
  std::vector<FoundRecord> records_;
  uint64_t last_stamp_ = 0;
  std::string unsealed_;
};

}  // namespace

uint64_t rebuild_index(const StoreLocation& location) {
  const Segments segments = map_segments(*location.disk);
  const JournalPosition end = replay(segments, {}, [](std::string_view) {}).end;
  cut_torn_tail(*location.disk, segments, end);

  IndexBuilder builder(location, segments, {end});
  // Old frames may have outlived newer ones, so what is salvaged wins over them, and the newest frames over that.
  carry_rows_from_redo(segments, {}, builder);
  const Salvage salvage = salvage_rows(location, builder);
  carry_rows_from_redo(segments, salvage.checkpoint.value_or(JournalPosition{end.segment}), builder);
  if (has_bookmark(builder.txn())) builder.put_row(Table::meta, {kRebuiltKey, ""});
  const Counters recorded(builder.txn());
  Rebuilder rebuilder(builder, segments);
  rebuilder.run();
  install_draft_index(location);

  log::info("store {}: the index is rebuilt, with {} copies", location.number, rebuilder.copies);
  if (salvage.has_lost_rows) {
    log::warn("store {}: some dedup keys, stops or counts may have been lost with the old index", location.number);
  }
  const uint64_t lost = std::max(recorded.pending + recorded.errors, rebuilder.unfinished) - rebuilder.unfinished;
  if (lost > 0) {
    log::error("store {}: {} messages that were pending or in the Error Queue are lost: their records are gone",
               location.number, lost);
  }
  if (rebuilder.unreadable_bytes > 0) {
    log::error("store {}: {} bytes of its segments are overwritten", location.number, rebuilder.unreadable_bytes);
  }
  return lost;
}

}  // namespace safegate::store
