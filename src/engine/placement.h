#pragma once

#include <cstdint>

#include "engine/intake.h"

namespace safegate::engine {

// Which store a keyed message goes to. Both numbers are fixed when the data folder is made, so a key stays with its
// store whatever the number of shards.
struct Placement {
  uint32_t store_for(const Terms& terms) const;

  uint32_t stores = 1;
  uint64_t seed = 0;
};

}  // namespace safegate::engine
