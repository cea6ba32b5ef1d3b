#pragma once

#include <chrono>
#include <string_view>

#include "base/result.h"

namespace safegate {

// Parses a rate such as 100/s, 30/m or 500/h into the time from one event to the next. The word off gives zero. The
// error lists the forms, and does not quote the text. Any thread may call.
Result<std::chrono::nanoseconds> parse_spacing(std::string_view rate);

}  // namespace safegate
