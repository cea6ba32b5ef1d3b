#pragma once

#include <string>
#include <string_view>

namespace safegate::cli {

// The text itself or, as with curl, the bytes of @FILE, or of standard input for @-.
std::string text_or_file(const std::string& argument);

// RFC 3339, Unix seconds, or a duration such as 2h, which counts from now in the direction of `sign`. Gives RFC 3339.
std::string time_argument(std::string_view flag, std::string_view text, int sign);

}  // namespace safegate::cli
