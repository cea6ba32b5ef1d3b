#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/table.h"
#include "http/webhook_signature.h"

// Reads the settings of signatures. Call these on the thread that reads the configuration. They record mistakes as a
// Value's getters do.
namespace safegate::http {

// Reads a list of secrets, which may be absent, and returns their keys.
std::vector<std::string> read_signing_secrets(const config::Value& value, SignatureScheme::Kind kind);

// Reads an input's `verify` or an output's `sign`. Returns nothing if the value is absent.
std::optional<SigningKeys> read_signing_keys(const config::Value& value);

}  // namespace safegate::http
