#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include "engine/intake.h"

namespace safegate::engine {

// Chooses the store for a new message that has an order or dedup key. A key stays with its store from one start to the
// next, unless stores are added. It is a plain value, and each shard has a copy.
struct Placement {
  // The store of each order key that had pending copies when stores were added, by the key's hash.
  using Pinned = std::map<uint64_t, uint32_t>;

  uint32_t store_for(const EnqueueOptions& enqueue_options) const;
  uint64_t hash_of(std::string_view order_key) const;

  uint32_t stores = 1;
  uint64_t seed = 0;
  std::shared_ptr<const Pinned> pinned;
  // If this is set, a message that asks for nothing goes to its shard's external store, and any other to store 0.
  bool has_external_stores = false;
};

// The shard that runs a store of the data folder.
inline size_t shard_of(uint32_t store, size_t shards) { return store % shards; }

}  // namespace safegate::engine
