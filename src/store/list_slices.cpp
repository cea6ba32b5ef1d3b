#include "store/list_slices.h"

#include <algorithm>

#include "store/lists.h"

namespace safegate::store {
namespace {

constexpr int kReadsOfASlice = 3;

// Shortens the period to what the entries cover. No copy has the sequence zero, so an entry at either time comes after
// the bound with that time.
std::vector<ListEntry> read_first_entries(const DataFolder& folder, ListPeriod& period, size_t limit) {
  std::vector<ListEntry> entries =
      read_list(folder, {period.list, {period.from}, {period.until}, period.is_oldest_first}, limit);
  if (entries.empty() || entries.size() < limit) return entries;
  const WallTime last = entries.back().time;
  std::erase_if(entries, [last](const ListEntry& entry) { return entry.time == last; });
  std::ranges::copy(read_list(folder, {period.list, {last}, {last + 1us}}, SIZE_MAX), std::back_inserter(entries));
  period.is_oldest_first ? period.until = last + 1us : period.from = last;
  return entries;
}

}  // namespace

void ListSlice::arrange() {
  std::erase_if(copies, [this](const ListedCopy& each) {
    return each.position.time < period.from || each.position.time >= period.until;
  });
  std::ranges::sort(copies, {}, &ListedCopy::position);
  if (!period.is_oldest_first) std::ranges::reverse(copies);
}

// A message that has gone since its entry was read may have been stored anew, so the slice is then read again.
ListSlice read_list_slice(const DataFolder& folder, const ListPeriod& period, size_t limit) {
  for (int reads = 1;; ++reads) {
    ListSlice slice{period};
    const std::vector<ListEntry> entries = read_first_entries(folder, slice.period, limit);
    read_ahead(folder, entries);
    for (const ListEntry& entry : entries) {
      std::optional<Message> message = read_listed_message(folder, entry, engine::ReadDepth::without_bodies);
      if (!message) continue;
      const auto copy =
          std::ranges::find(message->copies, entry.sequence, [](const Copy& each) { return each.handle.sequence; });
      const ListPosition position{entry.time, message->root().id,
                                  static_cast<uint64_t>(copy - message->copies.begin())};
      slice.copies.push_back({position, std::move(*message)});
    }
    if (slice.copies.size() < entries.size() && reads < kReadsOfASlice) continue;
    slice.arrange();
    return slice;
  }
}

}  // namespace safegate::store
