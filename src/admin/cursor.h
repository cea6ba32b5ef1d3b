#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/digest.h"

// Turns a key of a sorted list into a cursor, and back. A page may end at a key that its user may not see, so the
// cursor is encrypted. Any thread may call.
namespace safegate::admin {

// The list's key must not be empty.
std::string cursor_after(std::string_view list_key, const Digest& secret);
// Returns nothing unless cursor_after() made the cursor with this secret.
std::optional<std::string> key_in_cursor(std::string_view cursor, const Digest& secret);

}  // namespace safegate::admin
