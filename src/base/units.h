#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace safegate {

inline constexpr uint64_t kKiB = 1024, kMiB = 1024 * kKiB, kGiB = 1024 * kMiB;

// Digits only: no sign, no space, no overflow.
std::optional<uint64_t> parse_unsigned(std::string_view text);

// 250ms, 30s, 1.5m, 2h, 7d: in either case, with or without a space. The error gives these forms, not the text.
Result<Duration> parse_duration(std::string_view text);

// 512KiB, 1MiB, 2GB, 100B or a bare number of bytes, spelt as freely as a duration.
Result<uint64_t> parse_size(std::string_view text);

// In the largest unit that loses nothing, so that the result parses back to the same value.
std::string format_duration(Duration duration);
std::string format_size(uint64_t bytes);

}  // namespace safegate
