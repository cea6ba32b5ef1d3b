#include "store/error_groups.h"

#include <map>

#include "message/properties.h"
#include "store/failure_index.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

void add_to_error_group(const Environment& store, const FailureGroup& indexed, engine::ErrorGroup& group) {
  // A short transaction at a time keeps freed pages usable.
  constexpr uint64_t kEntriesAtATime = 262'144;
  FailureEntry bound{WallTime::max(), 0};
  for (uint64_t left = 0; left == 0;) {
    left = kEntriesAtATime;
    const Transaction txn(store, Transaction::Access::read);
    scan_failures_down(txn, indexed, bound, [&](const FailureEntry& entry) {
      if (entry.time > group.last_failure) {
        const Copy copy =
            Snapshot(txn).copy(entry.sequence, read_slot(txn, entry.sequence), engine::Depth::without_bodies);
        group.detail = property_text(copy, kErrorDetail).value_or("");
        group.last_failure = entry.time;
      }
      group.first_failure = std::min(group.first_failure, entry.time);
      ++group.copies;
      bound = entry;
      return --left > 0;
    });
  }
}

}  // namespace

std::vector<engine::ErrorGroup> count_error_groups(std::span<const Environment* const> stores) {
  std::map<std::pair<std::string, Cause>, engine::ErrorGroup> found;
  for (const Environment* store : stores) {
    const auto in_store = failure_groups(Transaction(*store, Transaction::Access::read), engine::Queue::error);
    for (const FailureGroup& indexed : in_store) {
      const engine::ErrorGroup empty{indexed.component, indexed.cause};
      add_to_error_group(*store, indexed, found.try_emplace({empty.component, empty.cause}, empty).first->second);
    }
  }
  std::vector<engine::ErrorGroup> groups;
  for (auto& [key, group] : found) {
    if (group.copies > 0) groups.push_back(std::move(group));
  }
  return groups;
}

}  // namespace safegate::store
