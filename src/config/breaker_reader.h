#pragma once

#include <optional>

#include "config/graph.h"
#include "config/table.h"

namespace safegate::config {

// { failures, cooldown }, true or false. Whatever it leaves out is inherited.
std::optional<BreakerSettings> read_breaker(const Value& value, const std::optional<BreakerSettings>& inherited = {});

}  // namespace safegate::config
