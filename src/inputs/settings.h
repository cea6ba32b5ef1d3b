#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/server.h"

namespace safegate::inputs {

// The [ingress] table, as one shard's intake needs it.
struct Settings {
  // If there are any, a sender must show one of them.
  std::vector<std::string> tokens;
  http::ServerSettings server;
  Duration dedup_window = 1h;
  // A cluster allows less of X-SAFE-Timeout than the header does.
  std::optional<Duration> longest_timeout;
};

}  // namespace safegate::inputs
