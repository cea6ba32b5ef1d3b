#pragma once

#include <cctz/time_zone.h>

#include <string_view>

#include "base/result.h"

namespace safegate::config {

// Finds a zone of the system's time zone database by its name, in any case. Any thread may call.
Result<cctz::time_zone> find_time_zone(std::string_view name);

}  // namespace safegate::config
