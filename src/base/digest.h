#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

// Digests and HMACs. Any thread may call. Each thread keeps its own OpenSSL contexts, since looking up an algorithm or
// preparing a key costs about as much as hashing a message.
namespace safegate {

using Digest = std::array<char, 32>;

// Hashes each part after its length, so that two different lists never hash the same bytes.
Digest sha256_of_list(std::initializer_list<std::string_view> parts);

enum class HashAlgorithm : uint8_t { sha1, sha256, sha512 };

// An HMAC, whose size depends on its hash.
struct Mac {
  std::string_view view() const { return {bytes.data(), size}; }

  std::array<char, 64> bytes{};
  size_t size = 0;
};

// These sign the concatenation of the parts. The key must not be empty.
Mac hmac(HashAlgorithm hash, std::string_view key, std::initializer_list<std::string_view> parts);
Digest hmac_sha256(std::string_view key, std::initializer_list<std::string_view> parts);

}  // namespace safegate
