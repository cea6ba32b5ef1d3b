#include "webhooks/ids.h"

#include <fmt/core.h>
#include <xxhash.h>

#include "base/digest.h"
#include "base/random.h"
#include "base/time.h"
#include "store/codec.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kOperatorsPrefix = "safe-";

uint64_t hash_of_id(std::string_view text, uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace

std::string new_id(std::string_view prefix) {
  return fmt::format("{}{:014x}{:013x}", prefix, wall_now().time_since_epoch().count(), random_number() >> 12);
}

std::string random_bytes(size_t count) {
  std::string bytes;
  while (bytes.size() < count) bytes.append(store::bytes_of(random_number()));
  return bytes.substr(0, count);
}

std::string public_id(const MessageId& id) { return id.text().replace(0, kOperatorsPrefix.size(), kMessagePrefix); }

std::optional<MessageId> parse_public_id(std::string_view text) {
  if (!text.starts_with(kMessagePrefix) || text.find('-') != text.npos) return std::nullopt;
  return MessageId::parse(std::string(text).replace(0, kMessagePrefix.size(), kOperatorsPrefix));
}

uint64_t list_of_messages(std::string_view application) { return hash_of_id(application, 0); }

uint64_t list_of_attempts(std::string_view endpoint) { return hash_of_id(endpoint, 0); }

uint64_t list_of_event_id(std::string_view application, std::string_view event_id) {
  return hash_of_id(event_id, list_of_messages(application));
}

uint64_t digest_of_key(std::string_view text) {
  return text.empty() ? 0 : store::from_bytes<uint64_t>(store::bytes_of(sha256_of_list({text}))) | 1;
}

}  // namespace safegate::webhooks
