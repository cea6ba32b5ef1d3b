#include "cluster/replica/bookmark.h"

#include "store/bookmark.h"
#include "store/codec.h"

namespace safegate::cluster {

Bookmark Bookmark::read(const store::Transaction& txn) {
  auto bookmark = store::from_bytes<Bookmark>(txn.get(store::Table::meta, store::kBookmarkKey).value_or(""));
  if (txn.get(store::Table::meta, store::kRebuiltKey)) bookmark.position.is_loading = 1;
  return bookmark;
}

void Bookmark::write(store::Transaction& txn) const {
  txn.put(store::Table::meta, store::kBookmarkKey, store::bytes_of(*this));
}

// A node of 0.1.0 stored the cluster's keys with their second half inverted, so both forms give the same result.
std::array<uint64_t, 2> Bookmark::scoped(const std::array<uint64_t, 2>& key) const {
  const uint64_t second = (key[1] >> 63) != 0 ? ~key[1] : key[1];
  return {key[0], (second & ~uint64_t{UINT32_MAX}) | static_cast<uint32_t>(position.epoch)};
}

}  // namespace safegate::cluster
