#include "store/lists.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "store/codec.h"
#include "store/copy_groups.h"
#include "store/data_folder.h"
#include "store/slots.h"
#include "store/snapshot.h"
#include "store/transaction.h"

namespace safegate::store {
namespace {

// A list and a time. A row of `listings` has a copy's places in rising order, as they lie in memory.
using ListPlace = std::array<uint64_t, 2>;

std::vector<ListPlace> list_places_of(const Copy& copy) {
  std::vector<ListPlace> places;
  const auto add = [&](uint64_t list, WallTime time) {
    places.push_back({list, static_cast<uint64_t>(micros_of(time))});
  };
  for (const Listing& listing : copy.listings) {
    if (listing.time != Listing::kAtEachAttempt) {
      add(listing.list, listing.time);
      continue;
    }
    for (const Event& event : copy.events) {
      if (event.type == EventType::attempt) add(listing.list, event.time);
    }
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

void read_list_of_store(const Transaction& txn, const ListRange& range, size_t limit, std::vector<ListEntry>& entries) {
  const bool forward = range.is_oldest_first;
  Cursor cursor(txn, Table::lists, Key(range.list));
  auto row = forward ? cursor.at_or_after(Key(range.list, micros_of(range.after.time)))
                     : cursor.before(Key(range.list, micros_of(range.before.time), UINT64_MAX));
  for (; row && limit > 0; row = forward ? cursor.next() : cursor.previous()) {
    const ListEntry entry{WallTime(Duration(key_part(row->key, 1))), txn.store_number(), key_part(row->key, 2)};
    if (forward ? entry >= range.before : entry <= range.after) return;
    if (entry <= range.after || entry >= range.before) continue;
    entries.push_back(entry);
    --limit;
  }
}

}  // namespace

ListIndex::ListIndex(const Transaction& txn) : has_any_(Cursor(txn, Table::listings).first().has_value()) {}

void ListIndex::write(Transaction& txn, uint64_t sequence, const Copy& copy, bool is_new) {
  const std::string_view row = is_new ? "" : txn.get(Table::listings, Key(sequence)).value_or("");
  std::vector<ListPlace> before(row.size() / sizeof(ListPlace));
  if (!before.empty()) std::memcpy(before.data(), row.data(), before.size() * sizeof(ListPlace));
  const std::vector<ListPlace> after = list_places_of(copy);
  if (after == before) return;
  has_any_ = true;
  for (const ListPlace& place : before) {
    if (!std::ranges::binary_search(after, place)) txn.erase(Table::lists, Key(place[0], place[1], sequence));
  }
  for (const ListPlace& place : after) {
    if (!std::ranges::binary_search(before, place)) txn.insert(Table::lists, Key(place[0], place[1], sequence), "");
  }
  const std::string_view value(reinterpret_cast<const char*>(after.data()), after.size() * sizeof(ListPlace));
  if (after.empty()) {
    txn.erase(Table::listings, Key(sequence));
  } else if (before.empty()) {
    txn.insert(Table::listings, Key(sequence), value);
  } else {
    txn.put(Table::listings, Key(sequence), value);
  }
}

std::vector<ListEntry> read_list(const DataFolder& folder, const ListRange& range, size_t limit) {
  std::vector<ListEntry> entries;
  for (size_t store = 0; store < folder.stores(); ++store) {
    or_exit([&] { read_list_of_store(Transaction(folder.store(store)), range, limit, entries); });
  }
  std::sort(entries.begin(), entries.end());
  if (!range.is_oldest_first) std::reverse(entries.begin(), entries.end());
  entries.resize(std::min(entries.size(), limit));
  return entries;
}

void read_ahead(const DataFolder& folder, std::span<const ListEntry> entries) {
  // This has a record's head, and a body that may not be wanted is left to the read.
  constexpr uint32_t kBytesOfContent = 16 * kKiB;
  for (size_t store = 0; store < folder.stores(); ++store) {
    or_exit([&] {
      const Transaction txn(folder.store(store));
      std::vector<Extent> records;
      for (const ListEntry& entry : entries) {
        const uint64_t root = entry.store == store ? read_slot(txn, entry.sequence).root : 0;
        if (root == 0) continue;
        for (const uint64_t member : members_of(txn, root, read_slot(txn, root))) {
          const Slot slot = read_slot(txn, member);
          records.push_back(slot.state_record());
          if (slot.owns_content())
            records.push_back({slot.content_position, std::min(slot.content_size, kBytesOfContent)});
        }
      }
      std::ranges::sort(records, {}, &Extent::position);
      txn.read_ahead(records);
    });
  }
}

std::optional<Message> read_listed_message(const DataFolder& folder, const ListEntry& entry, engine::ReadDepth depth) {
  return or_exit([&] {
    const Transaction txn(folder.store(entry.store));
    return Snapshot(txn).message(read_slot(txn, entry.sequence).root, depth);
  });
}

}  // namespace safegate::store
