#pragma once

#include <cstdint>
#include <vector>

#include "message/message.h"

// Reads a list with its messages, in an order that does not depend on where they are stored. The function waits for the
// disk, so any thread but a shard's may call.
namespace safegate::store {

class DataFolder;

// The entries of one list from one time until just before another.
struct ListPeriod {
  uint64_t list = 0;
  WallTime from;
  WallTime until = WallTime::max();
  bool is_oldest_first = false;
};

// Where a copy is in a list. A position that has only a time is before all entries at that time.
struct ListPosition {
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the zero in the generated comparisons for a pointer.
  auto operator<=>(const ListPosition&) const = default;

  WallTime time;
  MessageId id;
  // The index of the copy in its message.
  uint64_t copy = 0;
};

struct ListedCopy {
  ListPosition position;
  // The message has no bodies.
  Message message;
};

// All entries of a period, in its order.
struct ListSlice {
  // Drops the copies that are outside the period, and sorts the others.
  void arrange();

  ListPeriod period;
  std::vector<ListedCopy> copies;
};

// Returns the first part of the period, which has `limit` entries and any more with the time of the last, or else all.
ListSlice read_list_slice(const DataFolder& folder, const ListPeriod& period, size_t limit);

}  // namespace safegate::store
