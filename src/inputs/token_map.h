#pragma once

#include <openssl/crypto.h>

#include <string>
#include <string_view>
#include <unordered_map>

#include "base/text.h"

namespace safegate::inputs {

// Compares in a time that depends only on the length of `shown`.
struct SameSecret {
  using is_transparent = void;
  bool operator()(std::string_view shown, std::string_view secret) const {
    const bool same_size = shown.size() == secret.size();
    const bool same_bytes = CRYPTO_memcmp(shown.data(), same_size ? secret.data() : shown.data(), shown.size()) == 0;
    return same_size && same_bytes;
  }
};

// A table whose keys are secrets. The time of a lookup does not tell how near a guess is, since the seed of the hash is
// secret too. Only its owner's thread may call.
template <typename Value>
using TokenMap = std::unordered_map<std::string, Value, TextHash, SameSecret>;

}  // namespace safegate::inputs
