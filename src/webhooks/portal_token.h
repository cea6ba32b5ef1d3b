#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "webhooks/model.h"

// The tokens that let a customer use the API for one application. Nothing is stored for a token: it is signed with its
// application's key, and the application lists those that have been revoked. Any thread may call.
namespace safegate::webhooks {

// What a portal's token may do besides reading. Each is a bit, and the names are Svix's.
enum Capability : uint8_t {
  kViewBase = 1,
  kViewSecret = 2,
  kManageSecret = 4,
  kManageTransformations = 8,
  kCreateAttempts = 16,
  kManageEndpoint = 32,
};
inline constexpr std::array<std::string_view, 6> kCapabilityNames = {
    "ViewBase",       "ViewEndpointSecret", "ManageEndpointSecret", "ManageTransformations",
    "CreateAttempts", "ManageEndpoint"};

inline constexpr Duration kLongestPortalToken = 7 * 24h;

struct PortalToken {
  // Reads what a token claims, and checks nothing.
  static std::optional<PortalToken> parse(std::string_view text);

  std::string text(const Application& of) const;
  // Whether `shown`, which this was parsed from, is the application's own and still holds.
  bool is_valid(std::string_view shown, const Application& of, WallTime time) const;

  std::string application;
  WallTime issued;
  WallTime expires;
  uint64_t capabilities = 0;
  // The digest of the session's id, or zero.
  uint64_t session = 0;
  // The named sender that asked for the token, if any.
  std::string sender;
};

void revoke(Application& application, const Revocation& revocation, WallTime time);

}  // namespace safegate::webhooks
