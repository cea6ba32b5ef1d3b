#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "engine/message_reader.h"
#include "message/copy.h"

// Lists of copies by time, which follow from Copy::listings. The `lists` table has their entries, and the `listings`
// table has those of each copy, so that erasing a copy needs none of its records.
namespace safegate::store {

class DataFolder;
class Transaction;

// Keeps both tables. The WriterState owns it, and only the committer may call.
class ListIndex {
 public:
  explicit ListIndex(const Transaction& txn);

  void update(Transaction& txn, uint64_t sequence, const Copy& copy, bool is_new) {
    if (!copy.listings.empty() || (has_any_ && copy.state == CopyState::deleted)) write(txn, sequence, copy, is_new);
  }
  void erase(Transaction& txn, uint64_t sequence) {
    if (has_any_) write(txn, sequence, {}, false);
  }

 private:
  void write(Transaction& txn, uint64_t sequence, const Copy& copy, bool is_new);

  // A store that has never listed a copy looks up nothing.
  bool has_any_;
};

// One copy in a list.
struct ListEntry {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the zero in the generated comparisons for a pointer.
  auto operator<=>(const ListEntry&) const = default;

  WallTime time;
  uint64_t store = 0;
  uint64_t sequence = 0;
};

// The entries of one list that lie strictly between two positions.
struct ListRange {
  uint64_t list = 0;
  ListEntry after;
  ListEntry before{WallTime::max()};
  bool is_oldest_first = false;
};

// These three wait for the disk, so any thread but a shard's may call.
std::vector<ListEntry> read_list(const DataFolder& folder, const ListRange& range, size_t limit);
// Asks the disk for the records of all these entries' messages at once, where reading them would wait for each in turn.
void read_ahead(const DataFolder& folder, std::span<const ListEntry> entries);
// Returns the whole message of the entry's copy, unless that has gone.
std::optional<Message> read_listed_message(const DataFolder& folder, const ListEntry& entry, engine::ReadDepth depth);

}  // namespace safegate::store
