#include "webhooks/portal_token.h"

#include <fmt/format.h>

#include "base/digest.h"
#include "base/units.h"
#include "inputs/token_map.h"
#include "store/codec.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kPortalTokenPrefix = "appsk_";
constexpr size_t kMaxRevocations = 256;

}  // namespace

std::optional<PortalToken> PortalToken::parse(std::string_view text) {
  if (!text.starts_with(kPortalTokenPrefix) || text.find('.') == text.npos) return std::nullopt;
  std::string_view rest = text.substr(0, text.rfind('.')).substr(kPortalTokenPrefix.size());
  const auto next = [&] {
    const std::string_view part = rest.substr(0, rest.find('.'));
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
    return part;
  };
  const auto number = [&] { return parse_unsigned(next()).value_or(0); };
  // The items of a braced list are evaluated in order. The sender is last, since its name may have dots.
  return PortalToken{
      std::string(next()), WallTime(Duration(number())), WallTime(Duration(number())), number(), number(),
      std::string(rest)};
}

std::string PortalToken::text(const Application& of) const {
  const std::string claims =
      fmt::format("{}{}.{}.{}.{}.{}.{}", kPortalTokenPrefix, application, store::micros_of(issued),
                  store::micros_of(expires), capabilities, session, sender);
  const auto signature =
      store::from_bytes<std::array<uint64_t, 3>>(store::bytes_of(hmac_sha256(of.portal_key, {claims})));
  return fmt::format("{}.{:016x}", claims, fmt::join(signature, ""));
}

bool PortalToken::is_valid(std::string_view shown, const Application& of, WallTime time) const {
  const auto ends_it = [&](const Revocation& each) {
    return each.effective <= time && each.issued_from <= issued && issued <= each.issued_until &&
           (each.session == 0 || each.session == session);
  };
  return inputs::SameSecret()(shown, text(of)) && time < expires && std::ranges::none_of(of.revocations, ends_it);
}

void revoke(Application& application, const Revocation& revocation, WallTime time) {
  std::vector<Revocation>& all = application.revocations;
  std::erase_if(all, [&](const Revocation& each) { return each.issued_until + kLongestPortalToken < time; });
  all.push_back(revocation);
  if (all.size() <= kMaxRevocations) return;
  // The oldest become one that ends every token up to theirs, which errs on the safe side.
  std::ranges::sort(all, {}, &Revocation::issued_until);
  all.erase(all.begin(), all.begin() + kMaxRevocations / 2);
  all.front() = {.issued_until = all.front().issued_until};
}

}  // namespace safegate::webhooks
