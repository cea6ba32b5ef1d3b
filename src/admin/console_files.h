#pragma once

#include <optional>
#include <string_view>

#include "http/embedded_page.h"

namespace safegate::admin {

// Returns the console's file at this path, or nothing if there is none. Any thread may call.
std::optional<http::EmbeddedFile> console_file(std::string_view method, std::string_view path);

}  // namespace safegate::admin
