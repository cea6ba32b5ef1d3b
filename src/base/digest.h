#pragma once

#include <array>
#include <initializer_list>
#include <string_view>

// Each thread keeps its OpenSSL contexts, since finding an algorithm costs more than hashing a message.
namespace safegate {

using Digest = std::array<char, 32>;

// Each part goes in after its length, so that no two lists of parts are the same bytes.
Digest sha256_of_list(std::initializer_list<std::string_view> parts);

// Of the parts end to end. The key must not be empty.
Digest hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts);

}  // namespace safegate
