#include "admin/masking.h"

#include <algorithm>

#include "base/text.h"

namespace safegate::admin {
namespace {

bool is_secret_property(std::string_view name) {
  constexpr std::string_view kPrefix = "http:header:";
  // The last three are signatures without a time, with which a reader could send the message again.
  constexpr std::string_view kHeaders[] = {"authorization",   "proxy-authorization", "cookie",
                                           "set-cookie",      "x-safe-token",        "x-safe-sign-secret",
                                           "x-hub-signature", "x-hub-signature-256", "x-shopify-hmac-sha256"};
  return starts_with_ignoring_case(name, kPrefix) && std::ranges::any_of(kHeaders, [&](std::string_view header) {
           return equal_ignoring_case(name.substr(kPrefix.size()), header);
         });
}

}  // namespace

std::string mask_userinfo(std::string_view text) {
  std::string masked;
  for (size_t scheme_end = text.find("://"); scheme_end != text.npos; scheme_end = text.find("://")) {
    masked += text.substr(0, scheme_end + 3);
    text.remove_prefix(scheme_end + 3);
    // A space does not end the authority, since a target's password may hold one.
    const size_t at = text.substr(0, text.find_first_of("/?#")).rfind('@');
    if (at == text.npos) continue;
    masked += kMask;
    text.remove_prefix(at);
  }
  return masked.append(text);
}

std::string mask_property(std::string_view name, std::string_view value) {
  return is_secret_property(name) ? std::string(kMask) : mask_userinfo(value);
}

bool is_credential(std::string_view name, std::string_view value) {
  return is_secret_property(name) || mask_userinfo(value) != value;
}

}  // namespace safegate::admin
