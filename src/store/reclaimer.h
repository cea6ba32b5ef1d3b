#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "store/edit.h"

namespace safegate::store {

// What one store may keep of what has ended.
struct Retention {
  Duration history{};
  uint64_t history_bytes = 0;
  std::optional<Duration> errors;
  uint64_t range_bytes = 0;
  // Room is running out, so history gives way and ranges are compacted sooner.
  bool squeezed = false;
  // Copying survivors takes room before it gives any back.
  bool may_compact = true;
};

// Gives space back a bounded piece at a time, inside the transactions that happen anyway. First it forgets messages,
// which leaves their records unused. Then it erases unused ranges, after copying the survivors of sparse ones forward,
// so that one old message pins nothing.
class Reclaimer {
 public:
  // Each says whether it has left work for another transaction.
  bool keep_within_size(Edit& edit, const Retention& retention);
  bool keep_within_age(Edit& edit, const Retention& retention);

 private:
  struct Found {
    uint64_t sequence;
    RecordKind kind;
    Extent record;
  };
  // How far the history of one kind has been forgotten.
  struct Place {
    uint64_t range = 0;
    uint64_t position = 0;
  };

  static std::vector<Found> scan(Edit& edit, uint64_t& position, uint64_t end, size_t most);
  static bool is_current(Edit& edit, const Found& found);
  bool forget_oldest(Edit& edit, History kind, uint64_t keep_bytes);
  static void forget_ended_by(Edit& edit, uint64_t start, Instant time);
  static bool expire_errors(Edit& edit, Duration retention);
  static bool free_ranges(Edit& edit, const Retention& retention);
  static void compact(Edit& edit, uint64_t start);

  std::array<Place, 2> places_;
};

}  // namespace safegate::store
