#pragma once

#include <optional>
#include <string_view>

#include "http/embedded_page.h"
#include "http/server.h"

namespace safegate::webhooks {

// Returns the portal's file that the request asks for, or nothing if it asks for none. `path` is what follows /in/NAME.
// Any thread may call.
std::optional<http::EmbeddedFile> portal_file(const http::Request& request, std::string_view path);

}  // namespace safegate::webhooks
