#include <fmt/core.h>

#include "base/base64.h"
#include "base/units.h"
#include "http/headers.h"
#include "http/webhook_signature.h"
#include "webhooks/api/calls.h"
#include "webhooks/ids.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kSecretPrefix = "whsec_";
constexpr size_t kSecretBytes = 24, kLongestSecret = 512, kLargestHeaders = 8 * kKiB;
constexpr uint64_t kUsualOverlapSeconds = 24h / 1s, kLongestOverlapSeconds = 7 * 24h / 1s;

// The gateway writes these itself. With one of its own headers, a customer could also steer a gateway behind this one.
bool is_reserved_header(std::string_view name) {
  return http::HopHeaders("").contains(name) || starts_with_ignoring_case(name, "webhook-") ||
         starts_with_ignoring_case(name, "svix-") || starts_with_ignoring_case(name, "X-SAFE-");
}

bool is_sensitive_header(std::string_view name) {
  const std::string lower = to_lower(name);
  return std::ranges::any_of(std::array{"auth", "token", "secret", "key", "cookie", "password"},
                             [&](std::string_view part) { return lower.find(part) != lower.npos; });
}

void remove_header(Labels& headers, std::string_view name) {
  std::erase_if(headers, [&](const auto& each) { return equal_ignoring_case(each.first, name); });
}

}  // namespace

std::string read_secret(const Fields& body, std::string_view name) {
  if (!body.has(name)) return std::string(kSecretPrefix) + encode_base64(random_bytes(kSecretBytes));
  std::string secret(trim(body.text(name, kLongestSecret)));
  if (!secret.starts_with(kSecretPrefix)) secret.insert(0, kSecretPrefix);
  const Result<std::string> key = http::parse_signing_secret(secret);
  if (!key || key->size() < kSecretBytes) {
    throw body.invalid(name, fmt::format("Expected {} to 256 bytes in base64, with or without {} before them.",
                                         kSecretBytes, kSecretPrefix));
  }
  return std::string(kSecretPrefix) + encode_base64(*key);
}

void add_headers(const Fields& body, Labels& headers) {
  for (const auto& [name, value] : body.labels("headers")) {
    if (!http::is_token(name) || !http::is_header_value(value)) {
      throw body.invalid("headers", fmt::format("The name or the value of {} cannot be in a header.", printable(name)));
    }
    if (is_reserved_header(name)) throw body.invalid("headers", fmt::format("The header {} cannot be set.", name));
    remove_header(headers, name);
    headers[name] = trim(value);
  }
  if (text_of(headers).size() > kLargestHeaders) {
    throw body.invalid("headers", fmt::format("An endpoint's headers have at most {} bytes.", kLargestHeaders));
  }
}

Reply get_secret(const Call& call) { return {200, text_of({{"key", call.endpoint_of(*call.application()).secret}})}; }

Reply rotate_secret(const Call& call) {
  const Fields body(call.request.body);
  const std::string secret = read_secret(body, "key");
  const std::chrono::seconds overlap(
      body.number("gracePeriodSeconds", 0, kLongestOverlapSeconds).value_or(kUsualOverlapSeconds));
  const uint64_t key = call.idempotency_key();
  const Application changed = call.change_application([&](Application& application) {
    Endpoint& endpoint = call.endpoint_of(application);
    if (repeats(key, endpoint.rotation_key, endpoint.updated)) return;
    const WallTime time = wall_now();
    // No overlap is for a secret that has leaked, and earlier ones may have leaked with it.
    std::erase_if(endpoint.retired_secrets,
                  [&](const RetiredSecret& each) { return each.expires <= time || overlap == 0s; });
    if (overlap > 0s) endpoint.retired_secrets.push_back({endpoint.secret, time + overlap});
    if (endpoint.retired_secrets.size() >= http::kMaxSigningKeys) {
      throw ApiError(
          409, fmt::format("{} secrets sign already. Wait for one to expire, or rotate with gracePeriodSeconds 0.",
                           http::kMaxSigningKeys));
    }
    endpoint.secret = secret;
    endpoint.rotation_key = key;
    endpoint.updated = time;
  });
  return {200, text_of({{"key", call.endpoint_of(changed).secret}})};
}

Reply get_headers(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  Labels shown;
  std::vector<std::string> sensitive;
  for (const auto& [name, value] : call.endpoint_of(*application).headers) {
    if (is_sensitive_header(name)) {
      sensitive.push_back(name);
    } else {
      shown[name] = value;
    }
  }
  return {200, text_of({{"headers", shown}, {"sensitive", sensitive}})};
}

Reply update_headers(const Call& call) {
  const Fields body(call.request.body);
  call.change_application([&](Application& application) {
    Endpoint& endpoint = call.endpoint_of(application);
    if (call.request.method == "PUT") endpoint.headers.clear();
    for (const std::string& name : body.texts("deleteHeaders", kLargestHeaders)) remove_header(endpoint.headers, name);
    add_headers(call.request.method == "PUT" ? body.with("headers") : body, endpoint.headers);
    endpoint.updated = wall_now();
    check_size(application);
  });
  return {204};
}

}  // namespace safegate::webhooks
