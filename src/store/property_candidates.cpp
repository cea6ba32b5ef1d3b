#include "store/property_candidates.h"

#include <algorithm>

#include "engine/selection.h"
#include "store/lists.h"

namespace safegate::store {

PropertyCandidates::PropertyCandidates(const Transaction& txn, const engine::SearchFilter& filter, uint64_t bound)
    : txn_(txn), bound_(bound) {
  if (filter.properties.empty()) return;
  const IndexedProperties indexed = IndexedProperties::read(txn);
  if (indexed.key_id != txn.keys().current_id()) return;
  for (const auto& [name, value] : filter.properties) {
    const auto found = indexed.complete_from.find(name);
    if (found != indexed.complete_from.end() && found->second < bound)
      lists_.push_back({property_list(txn.keys(), name, value), found->second});
  }
}

std::optional<uint64_t> PropertyCandidates::highest() const {
  std::optional<uint64_t> highest;
  for (const List& list : lists_) {
    const std::vector<uint64_t> listed = listed_roots(txn_, list.name, bound_, 1);
    const uint64_t own = std::max(listed.empty() ? 0 : listed.front(), list.complete_from - 1);
    highest = std::min(highest.value_or(own), own);
  }
  return highest;
}

std::vector<uint64_t> PropertyCandidates::next(size_t limit) const {
  return listed_roots(txn_, lists_.front().name, bound_, limit);
}

std::optional<std::vector<uint64_t>> PropertyCandidates::all(size_t limit) const {
  for (const List& list : lists_) {
    if (list.complete_from > 1) continue;
    std::vector<uint64_t> roots = listed_roots(txn_, list.name, bound_, limit);
    if (roots.size() < limit) return roots;
  }
  return std::nullopt;
}

}  // namespace safegate::store
