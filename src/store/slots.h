#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>

#include "message/copy.h"
#include "store/transaction.h"

// The `slots` table, which has a fixed-size entry for each stored copy, indexed by sequence. Call these on the thread
// that owns the transaction. A WriteTransaction owns the SlotCache.
namespace safegate::store {

// The present state of one copy, and where its records are. It is stored as it lies in memory.
struct Slot {
  static constexpr uint8_t kHasCopyGroup = 1;        // The copy is a root that has other copies.
  static constexpr uint8_t kRetired = 2;             // The whole message has ended, and is history.
  static constexpr uint8_t kTroubled = 4;            // The copy, or once retired its message, has met a failure.
  static constexpr uint8_t kIndexed = 8;             // The copy has entries in the failure index.
  static constexpr uint8_t kHasOrderPosition = 16;   // The copy is in an order queue.
  static constexpr uint8_t kAwaitsPredecessor = 32;  // Another copy is ahead of it in that order queue.
  static constexpr uint8_t kExternal = 64;           // The copy is external, and has a row in `external_copies`.
  // The copy is the root of an external message that another gateway counts once it has ended.
  static constexpr uint8_t kCountedElsewhere = 128;

  bool is_queued() const { return state == CopyState::pending && !has(kAwaitsPredecessor); }
  bool exists() const { return state != CopyState{}; }
  bool is_document() const { return state == CopyState::document; }
  bool has(uint8_t flag) const { return (flags & flag) != 0; }
  void set(uint8_t flag, bool on) { flags = on ? flags | flag : flags & ~flag; }

  bool owns_content() const { return content_size != 0; }
  uint64_t content_owner(uint64_t own_sequence) const { return owns_content() ? own_sequence : content_position; }
  Extent content_record() const { return {content_position, content_size}; }
  Extent state_record() const { return {state_position, state_size}; }
  Extent record(RecordKind kind) const { return kind == RecordKind::state ? state_record() : content_record(); }
  void set_record(RecordKind kind, Extent extent) {
    (kind == RecordKind::state ? state_position : content_position) = extent.position;
    (kind == RecordKind::state ? state_size : content_size) = extent.size;
  }
  RecordKind content_kind(uint64_t own_sequence) const {
    return root == own_sequence ? RecordKind::root_content : RecordKind::content;
  }

  // The sequence of its message's first copy.
  uint64_t root = 0;
  // The position of the content record or, if the copy owns none, the sequence of the copy that does.
  uint64_t content_position = 0;
  uint64_t state_position = 0;
  // The queue time of a pending copy. Otherwise when the copy, or once retired its message, came to an end.
  Instant time;
  uint32_t content_size = 0;
  uint32_t state_size = 0;
  uint32_t lane = 0;
  uint16_t version = 0;
  CopyState state{};
  uint8_t flags = 0;
};

// A commit writes each group that it changes to the journal whole, so groups are small. Five fill one of LMDB's pages.
inline constexpr uint64_t kSlotsPerGroup = 16;
using SlotGroup = std::array<Slot, kSlotsPerGroup>;
static_assert(sizeof(SlotGroup) == 768);

// Returns an empty slot if there is none.
Slot read_slot(const Transaction& txn, uint64_t sequence);

// Visit the slots that exist, from `first` on, until the visitor returns false.
using SlotVisitor = std::function<bool(uint64_t sequence, const Slot& slot)>;
void scan_slots_up(const Transaction& txn, uint64_t first, const SlotVisitor& visit);
void scan_slots_down(const Transaction& txn, uint64_t first, const SlotVisitor& visit);

// The slots that one transaction touches. References last until flush(), which writes each changed group once.
class SlotCache {
 public:
  explicit SlotCache(Transaction& txn) : txn_(txn) {}

  const Slot& get(uint64_t sequence) { return group_of(sequence).slots[sequence % kSlotsPerGroup]; }
  Slot& edit(uint64_t sequence);
  void flush();

 private:
  struct CachedGroup {
    SlotGroup slots;
    bool changed = false;
  };
  CachedGroup& group_of(uint64_t sequence);

  Transaction& txn_;
  std::map<uint64_t, CachedGroup> groups_;
  std::pair<const uint64_t, CachedGroup>* latest_ = nullptr;
};

}  // namespace safegate::store
