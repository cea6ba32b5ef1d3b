#include "store/error_groups.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "message/properties.h"
#include "store/failure_index.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

using ErrorGroups = std::map<std::tuple<std::string, Cause, uint16_t, std::string>, engine::ErrorGroup>;

void add_to_error_groups(const Database& store, const FailureGroup& indexed, ErrorGroups& groups) {
  // A short transaction at a time keeps freed pages usable.
  constexpr uint64_t kEntriesAtATime = 262'144;
  FailureEntry bound{WallTime::max(), 0};
  engine::ErrorGroup* group = nullptr;
  for (uint64_t left = 0; left == 0;) {
    left = kEntriesAtATime;
    const Transaction txn(store);
    scan_errors_down(txn, indexed, bound, [&](const FailureEntry& entry, uint16_t status, std::string_view sender) {
      const auto read = [&] { return Snapshot(txn).state(entry.sequence, read_slot(txn, entry.sequence)); };
      if (group == nullptr || group->status != status || group->sender != sender) {
        const engine::ErrorGroup empty{
            .component = indexed.component, .cause = indexed.cause, .status = status, .sender = std::string(sender)};
        group = &groups.try_emplace({empty.component, empty.cause, status, empty.sender}, empty).first->second;
      }
      if (entry.time > group->last_failure) {
        const Properties properties = read().properties;
        const auto detail = std::ranges::find(properties, kErrorDetail, &Property::name);
        group->detail = detail == properties.end() ? "" : detail->value;
        group->last_failure = entry.time;
      }
      group->first_failure = std::min(group->first_failure, entry.time);
      ++group->copies;
      bound = entry;
      return --left > 0;
    });
  }
}

}  // namespace

std::vector<engine::ErrorGroup> count_error_groups(std::span<const Database* const> stores) {
  ErrorGroups found;
  for (const Database* store : stores) {
    const auto in_store = failure_groups(Transaction(*store), engine::FailureQueue::error);
    for (const FailureGroup& indexed : in_store) add_to_error_groups(*store, indexed, found);
  }
  std::vector<engine::ErrorGroup> groups;
  for (auto& [key, group] : found) groups.push_back(std::move(group));
  return groups;
}

}  // namespace safegate::store
