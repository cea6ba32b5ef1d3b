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

std::string mask_property(std::string_view name, std::string_view value) {
  return is_secret_property(name) ? std::string(kMask) : mask_userinfo(value);
}

bool is_credential(std::string_view name, std::string_view value) {
  return is_secret_property(name) || mask_userinfo(value) != value;
}

}  // namespace safegate::admin
