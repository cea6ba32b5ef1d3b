#pragma once

#include <cstdint>
#include <string_view>

#include "base/text.h"

namespace safegate::engine {

// For the whole process, not for each shard.
struct DestinationLimits {
  uint32_t concurrency = 256;
};

struct Destinations {
  const DestinationLimits& limits(std::string_view origin) const {
    const auto found = by_origin.find(origin);
    return found == by_origin.end() ? defaults : found->second;
  }

  DestinationLimits defaults;
  // Each has inherited from the defaults already.
  TextMap<DestinationLimits> by_origin;
};

}  // namespace safegate::engine
