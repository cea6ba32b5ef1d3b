#include "store/format1/migration.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/durable_file.h"
#include "base/log.h"
#include "base/units.h"
#include "store/codec.h"
#include "store/index_builder.h"
#include "store/journal/pack_writer.h"
#include "store/pauses.h"
#include "store/recovery.h"
#include "store/state_label.h"

namespace safegate::store::format1 {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMigratedPackBytes = 32 * kMiB;

// New claims on dedup keys were appended to the table `claims`, many to a value, before they reached `dedup`.
struct OldClaim {
  DedupIndex::Digest key;
  DedupIndex::Claim claim;
};

struct MigratedCopy {
  uint64_t sequence;
  Slot slot;
  uint64_t ordinal;
};

// Both clocks, the next sequence, the log's end, the first pending sequence, three counts of messages, and the errors
// that have expired. Ordinals were positions in the log, so stamps go on from its end. The counts are made anew.
std::string convert_ledger(std::string_view old) {
  Decoder in(old);
  std::string ledger;
  Encoder out(ledger);
  for (int field = 0; field < 9; ++field) out.number(in.number() + (field == 3 ? 1 : 0));
  for (int field = 0; field < 3; ++field) out.number(0);
  return out.flush();
}

void convert_rows(const OldStore& from, IndexBuilder& builder) {
  from.each_row("meta", [&](const Row& row) {
    if (row.key == "dedup" || row.key.starts_with("outcome/")) return;
    // A destination's pause began as a component's row does.
    if (row.key.starts_with(kComponentPrefix) && engine::is_origin(row.key)) {
      Decoder in(row.value);
      const auto [key, pause] =
          pause_row(row.key.substr(kComponentPrefix.size()), {in.number<bool>(), Instant(Duration(in.number()))});
      return builder.put_row(Table::meta, {key, pause});
    }
    std::string value(row.value);
    if (row.key == kLedgerKey) value = convert_ledger(value);
    // A component's row may end before its count of messages received. The builder writes the row anew.
    if (row.key.starts_with(kComponentPrefix)) value += '\0';
    builder.put_row(Table::meta, {row.key, value});
  });
  from.each_row("dedup", [&](const Row& row) { builder.put_row(Table::dedup, row); });
  from.each_row("claims", [&](const Row& row) {
    for (size_t at = 0; at < row.value.size(); at += sizeof(OldClaim)) {
      const auto [key, claim] = from_bytes<OldClaim>(row.value.substr(at));
      if (!DedupIndex::find(builder.txn(), key, claim.expires)) {
        builder.put_row(Table::dedup, {Key(key[0], key[1]), bytes_of(claim)});
      }
    }
  });
}

void remove_new_files(const StoreLocation& location) {
  for (const Disk::Entry& entry : location.disk->list()) {
    if (SegmentName::parse(entry.name) || entry.name.starts_with("index.mdb")) location.disk->remove(entry.name);
  }
}

}  // namespace

// Small messages grow most, by their labels, queue keys and seals.
uint64_t room_needed(const OldStore& store) { return store.used_bytes() + store.used_bytes() / 2 + kMiB; }

void convert(const OldStore& from, const StoreLocation& to) {
  uint32_t next_number = 1;
  PackWriter packs(*to.disk, to.keys, kMigratedPackBytes, [&] { return next_number++; });
  std::vector<MigratedCopy> copies;
  std::string head;
  from.each_copy([&](const OldCopy& old) {
    Slot slot = old.slot;
    slot.flags &= Slot::kTroubled | Slot::kExternal | Slot::kCountedElsewhere;
    // Format 1 had no checksum for a slot, so what is absurd in one is taken for damage to its copy.
    const bool is_sound =
        slot.state <= CopyState::deleted && slot.root <= old.sequence &&
        (slot.root == old.sequence || std::ranges::binary_search(copies, slot.root, {}, &MigratedCopy::sequence));
    if (!is_sound) slot = {.root = old.sequence, .content_size = 1, .state = CopyState::pending};
    if (slot.owns_content()) {
      const RecordKind kind = slot.content_kind(old.sequence);
      slot.set_record(kind, packs.add(RecordHeader::owner_of(kind, old.sequence), 0, old.content, old.body));
    }
    head.clear();
    encode_label(old.sequence, slot, old.ordinal, head);
    if (is_sound) head += old.state;
    slot.set_record(RecordKind::state, packs.add(RecordHeader::owner_of(RecordKind::state, old.sequence), 0, head));
    copies.push_back({old.sequence, slot, old.ordinal});
  });

  IndexBuilder builder(to, packs.finish(), {});
  convert_rows(from, builder);
  for (const MigratedCopy& copy : copies) builder.add_copy(copy.sequence, copy.slot, copy.ordinal);
  // The packs may hold the bodies of deleted copies, which compaction leaves out.
  const bool has_deleted =
      std::ranges::any_of(copies, [](const MigratedCopy& copy) { return copy.slot.state == CopyState::deleted; });
  builder.finish(copies.empty() ? 1 : copies.back().sequence + 1, 1, has_deleted);
  install_draft_index(to);
}

Status write_beside(std::span<const StoreLocation> stores) {
  const StoreLocation* at = nullptr;
  // Files of the present format are left-overs only if every old store is there. If the file `format` has been set back
  // by hand, they are all that there is.
  bool has_old_stores = false;
  try {
    uint64_t needed = 0;
    for (const StoreLocation& store : stores) needed += room_needed(OldStore((at = &store)->folder, false));
    has_old_stores = true;
    for (const StoreLocation& store : stores) remove_new_files(store);
    if (stores.empty()) return Ok{};
    if (const uint64_t available = fs::space(stores.front().folder).available; available < needed) {
      return Error{fmt::format(
          "it has format 1, and the migration to format 2 needs {} MiB, of which its disk has {} MiB free. Nothing was "
          "changed; make room there, or let the earlier version deliver its backlog and run its 'safegate compact'",
          needed / kMiB + 1, available / kMiB)};
    }
    log::info("the data folder has format 1, and is being migrated to format 2");
    for (const StoreLocation& store : stores) convert(OldStore((at = &store)->folder, false), store);
    return Ok{};
  } catch (const StoreError& error) {
    for (const StoreLocation& store : stores.first(has_old_stores ? stores.size() : 0)) remove_new_files(store);
    return Error{
        fmt::format("store-{} cannot be migrated from format 1: {}. Nothing was changed", at->number, error.what())};
  }
}

void remove_files(const fs::path& store_folder) {
  uintmax_t removed = 0;
  for (const char* name : {"data.mdb", "lock.mdb", "compacting"}) removed += fs::remove_all(store_folder / name);
  if (removed > 0) std::ignore = sync_folder(store_folder);
}

}  // namespace safegate::store::format1
