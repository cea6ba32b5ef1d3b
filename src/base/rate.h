#pragma once

#include <chrono>
#include <string_view>

#include "base/result.h"

namespace safegate {

// Stands for the rate "off" where a spacing of zero means that none is stated. No rate is parsed into it.
inline constexpr std::chrono::nanoseconds kLiftedSpacing{1};

// Parses a rate such as 100/s, 30/m or 500/h into the time from one event to the next. The word off gives zero. The
// error lists the forms, and does not quote the text. Any thread may call.
Result<std::chrono::nanoseconds> parse_spacing(std::string_view rate);

}  // namespace safegate
