#include "http/webhook_signature.h"

#include <fmt/format.h>

#include "base/base64.h"
#include "base/digest.h"
#include "base/text.h"
#include "http/headers.h"

namespace safegate::http {

Result<std::string> parse_signing_secret(std::string_view text) {
  constexpr std::string_view kPrefix = "whsec_";
  constexpr size_t kLongestKey = 256;
  text = trim(text);
  std::optional<std::string> key =
      text.starts_with(kPrefix) ? decode_base64(text.substr(kPrefix.size())) : std::nullopt;
  if (key && !key->empty() && key->size() <= kLongestKey) return std::move(*key);
  return Error{fmt::format("expected whsec_ and then a key of 1 to {} bytes in base64, with its padding", kLongestKey)};
}

bool is_signature_header(std::string_view name) {
  return equal_ignoring_case(name, "webhook-id") || equal_ignoring_case(name, "webhook-timestamp") ||
         equal_ignoring_case(name, "webhook-signature");
}

void append_signature(std::string& block, std::string_view id, WallTime time, std::string_view body,
                      std::initializer_list<std::span<const std::string>> key_lists) {
  const fmt::format_int seconds(time.time_since_epoch() / 1s);
  const std::string_view timestamp(seconds.data(), seconds.size());
  append_header(block, "webhook-id", id);
  append_header(block, "webhook-timestamp", timestamp);
  block += "webhook-signature:";
  for (const std::span<const std::string> keys : key_lists) {
    for (const std::string& key : keys) {
      const Digest signature = hmac_sha256(key, {id, ".", timestamp, ".", body});
      block.append(" v1,").append(encode_base64({signature.data(), signature.size()}));
    }
  }
  block += "\r\n";
}

}  // namespace safegate::http
