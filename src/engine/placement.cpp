#include "engine/placement.h"

#include <xxhash.h>

namespace safegate::engine {

// A dedup key is scoped to its order key, so a repeat lands in the same store either way.
uint32_t Placement::store_for(const Terms& terms) const {
  const uint64_t hash = terms.order_key.empty()
                            ? XXH3_64bits_withSeed(&terms.dedup->key, sizeof terms.dedup->key, seed)
                            : XXH3_64bits_withSeed(terms.order_key.data(), terms.order_key.size(), seed);
  return hash % stores;
}

}  // namespace safegate::engine
