#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "http/url.h"
#include "webhooks/api/calls.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr size_t kLongestUrl = 2048;
constexpr Duration kLookupTime = 1s;

// A name that does not resolve in time passes. Such an endpoint may come up later, and every connection is judged
// again.
net::Denial judge_endpoint(const Call& call, const http::Origin& origin) {
  const std::shared_ptr<const Environment> environment = call.service.environment();
  const auto found = environment->policy->inputs.find(call.input.name);
  if (found == environment->policy->inputs.end()) throw ApiError::not_found("input");
  const net::AddressPolicy& policy = *found->second;
  net::Denial denial = policy.judge_host(origin.host, origin.port, net::Purpose::target);
  if (denial || origin.ip) return denial;
  for (const net::Ip& ip : call.service.deps().look_up(origin.host, kLookupTime)) {
    denial = policy.judge_address(origin.host, {ip, origin.port}, net::Purpose::target);
    if (!denial) break;
  }
  return denial;
}

}  // namespace

void read_endpoint_url(const Call& call, const Fields& body, Endpoint& endpoint) {
  endpoint.url = trim(body.with("url").text("url", kLongestUrl));
  if (std::ranges::any_of(endpoint.url, [](unsigned char c) { return std::iscntrl(c) != 0; }))
    throw body.invalid("url", "The URL has a control character.");
  const Result<http::Url> url = http::parse_url(endpoint.url);
  if (!url) throw body.invalid("url", fmt::format("The URL cannot be used: {}.", url.error().message));
  if (const net::Denial denial = judge_endpoint(call, *url->origin)) {
    throw body.invalid("url", call.portal ? "Webhooks cannot be sent to this address. Use a public one."
                                          : fmt::format("The URL is not allowed: {}.", *denial));
  }
  endpoint.origin = url->origin->text;
}

}  // namespace safegate::webhooks
