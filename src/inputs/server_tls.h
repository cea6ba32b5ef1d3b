#pragma once

#include "config/table.h"
#include "net/tls.h"

namespace safegate::inputs {

// A listener's tls = { cert, key }. Null if it is absent or has a mistake.
net::TlsContext::Shared read_server_tls(const config::Value& value);

}  // namespace safegate::inputs
