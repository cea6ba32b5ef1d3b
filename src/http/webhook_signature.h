#pragma once

#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/digest.h"
#include "base/result.h"
#include "base/time.h"

// Signs requests and verifies them, in the ways that providers of webhooks do. The types are plain values, and any
// thread may call.
namespace safegate::http {

// The limit on each list of keys: a message's, a destination's, an output's and an input's.
inline constexpr size_t kMaxSigningKeys = 8;

// Which bytes of a request are signed, and how its headers carry the HMAC.
struct SignatureScheme {
  enum class Kind : uint8_t { standard, stripe, github, shopify, slack, hmac };
  enum class Encoding : uint8_t { hex, base64 };

  // The scheme `hmac` still needs its header.
  static SignatureScheme of(Kind kind);
  static const SignatureScheme& standard();

  bool has_timestamp() const { return kind == Kind::stripe || !timestamp_header.empty(); }
  // Whether append_signature writes this header, so that one of the same name must be removed first.
  bool replaces(std::string_view name) const;

  Kind kind = Kind::hmac;
  std::string header;
  // The text before each signature.
  std::string prefix;
  Encoding encoding = Encoding::hex;
  HashAlgorithm hash = HashAlgorithm::sha256;
  // The character between the header's entries, or zero if the header holds only one.
  char separator = '\0';
  // These are empty if the scheme has no such header.
  std::string_view timestamp_header;
  std::string_view id_header;
};

struct SigningKeys {
  SignatureScheme scheme;
  std::vector<std::string> keys;
};

// Returns the key that a secret of the form whsec_BASE64 holds. The error describes that form, and does not quote the
// text.
Result<std::string> parse_signing_secret(std::string_view text);

// Whether a provider puts a signature, or the time of one, in this header.
bool is_signature_header(std::string_view name);

// Adds the scheme's headers to a header block, with a signature for each key of each list. A scheme without a separator
// uses only the first key. An id that is not signed is added only if the block has none.
void append_signature(std::string& block, const SignatureScheme& scheme, std::string_view id, WallTime time,
                      std::string_view body, std::initializer_list<std::span<const std::string>> key_lists);

// What a request's headers claim. The views point into the header block, and are empty for what it lacks.
struct ShownSignature {
  static ShownSignature read(const SignatureScheme& scheme, std::string_view block);

  // Whether one of the keys made one of the signatures. The time taken does not tell how near a forgery is.
  bool is_made_with(const SigningKeys& signing, std::string_view body) const;
  // Whether the timestamp is at most `tolerance` before or after `time`.
  bool is_within(Duration tolerance, WallTime time) const;

  std::string_view signatures;
  std::string_view timestamp;
  std::string_view id;
};

}  // namespace safegate::http
