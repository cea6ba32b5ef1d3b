#include "webhooks/api/routes.h"

#include <fmt/core.h>

#include "base/log.h"
#include "http/url.h"
#include "webhooks/api/calls.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

constexpr std::string_view kApiPrefix = "/api/v1/";
constexpr uint64_t kSeesSecret = kViewSecret | kManageSecret | kManageEndpoint;

Reply check_health(const Call& /*call*/) { return {204}; }

// The call that makes a message is first, since it is by far the commonest.
constexpr Route kRoutes[] = {
    {"POST", "app/{app}/msg", create_message},
    {"GET", "health", check_health, kViewBase},
    {"GET", "app", list_applications},
    {"POST", "app", create_application},
    {"GET", "app/{app}", get_application},
    {"PUT", "app/{app}", update_application},
    {"PATCH", "app/{app}", update_application},
    {"DELETE", "app/{app}", delete_application},
    {"GET", "app/{app}/endpoint", list_endpoints, kViewBase},
    {"POST", "app/{app}/endpoint", create_endpoint, kManageEndpoint},
    {"GET", "app/{app}/endpoint/*", get_endpoint, kViewBase},
    {"PUT", "app/{app}/endpoint/*", update_endpoint, kManageEndpoint},
    {"PATCH", "app/{app}/endpoint/*", update_endpoint, kManageEndpoint},
    {"DELETE", "app/{app}/endpoint/*", delete_endpoint, kManageEndpoint},
    {"GET", "app/{app}/endpoint/*/secret", get_secret, kSeesSecret},
    {"POST", "app/{app}/endpoint/*/secret/rotate", rotate_secret, kManageSecret | kManageEndpoint},
    {"GET", "app/{app}/endpoint/*/headers", get_headers, kManageEndpoint},
    {"PUT", "app/{app}/endpoint/*/headers", update_headers, kManageEndpoint},
    {"PATCH", "app/{app}/endpoint/*/headers", update_headers, kManageEndpoint},
    {"GET", "app/{app}/endpoint/*/stats", get_endpoint_stats, kViewBase},
    {"GET", "app/{app}/endpoint/*/attempt-stats", get_attempt_stats, kViewBase},
    {"GET", "app/{app}/endpoint/*/msg", list_endpoint_messages, kViewBase},
    {"POST", "app/{app}/endpoint/*/send-example", send_example, kCreateAttempts},
    {"POST", "app/{app}/endpoint/*/recover", recover_messages, kCreateAttempts},
    {"POST", "app/{app}/endpoint/*/replay-missing", replay_missing_messages, kCreateAttempts},
    {"GET", "app/{app}/msg", list_messages, kViewBase},
    {"GET", "app/{app}/msg/*", get_message, kViewBase},
    {"DELETE", "app/{app}/msg/*/content", expunge_message},
    {"GET", "app/{app}/msg/*/endpoint", list_message_endpoints, kViewBase},
    {"POST", "app/{app}/msg/*/endpoint/*/resend", resend_message, kCreateAttempts},
    {"GET", "app/{app}/msg/*/attempt/*", get_attempt, kViewBase},
    {"GET", "app/{app}/attempt/endpoint/*", list_endpoint_attempts, kViewBase},
    {"GET", "app/{app}/attempt/msg/*", list_message_attempts, kViewBase},
    {"GET", "event-type", list_event_types, kViewBase},
    {"POST", "event-type", create_event_type},
    {"GET", "event-type/*", get_event_type},
    {"PUT", "event-type/*", update_event_type},
    {"PATCH", "event-type/*", update_event_type},
    {"DELETE", "event-type/*", delete_event_type},
    {"GET", "background-task/*", get_task, kViewBase},
    {"POST", "auth/app-portal-access/{app}", create_portal_link},
    {"POST", "auth/dashboard-access/{app}", create_portal_link},
    {"POST", "auth/app/{app}/expire-all", expire_portal_links},
    {"POST", "auth/logout", log_out, kViewBase},
    {"GET", "auth/session", get_portal_session, kViewBase},
};

std::string_view take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(std::min(segment.size() + 1, path.size()));
  return segment;
}

bool matches_pattern(std::string_view pattern, std::string_view path, std::array<std::string, 3>& arguments) {
  for (size_t count = 0; !pattern.empty();) {
    const std::string_view wanted = take_segment(pattern), given = take_segment(path);
    const bool is_argument = wanted == "*" || wanted == "{app}";
    if (is_argument ? given.empty() : given != wanted) return false;
    if (is_argument) arguments[count++] = http::percent_decode(given);
  }
  return path.empty();
}

// Afterwards the path's application, if it has one, is the token's own.
void admit_portal(const Route& route, Call& call, std::string_view shown) {
  const PortalToken& token = *call.portal;
  const ApplicationCache::Shared application = call.service.catalog().load(call.input.name, token.application);
  const std::shared_ptr<const Environment> environment = call.service.environment();
  const auto sender = environment->ingress.senders.find(token.sender);
  if (sender != environment->ingress.senders.end()) call.sender = sender->second;
  const bool has_issuer = token.sender.empty() ? !environment->ingress.tokens.empty()
                                               : call.sender && call.sender->inputs.contains(call.input.name);
  if (!application || !token.is_valid(shown, *application, wall_now()) || !has_issuer) {
    throw ApiError(401, "The link is wrong or has expired. Ask for a new one.");
  }
  const bool names_application = route.pattern.find("{app}") != std::string_view::npos;
  if ((route.capabilities & token.capabilities) == 0 ||
      (names_application && call.argument(0) != application->id && call.argument(0) != application->uid)) {
    throw ApiError(403, "The link does not allow this.");
  }
  if (names_application) call.arguments[0] = application->id;
  if (route.method != "GET" && !call.service.admit_portal_change(application->id)) {
    throw ApiError(429, "There have been too many changes. Try again in a moment.");
  }
}

}  // namespace

const Route& find_route(std::string_view method, std::string_view path, std::array<std::string, 3>& arguments) {
  if (!path.starts_with(kApiPrefix)) {
    throw ApiError(404,
                   "Nothing is here. The API is below /in/NAME/api/v1, and a library's serverUrl ends with /in/NAME.");
  }
  for (const Route& route : kRoutes) {
    if (route.method == method && matches_pattern(route.pattern, path.substr(kApiPrefix.size()), arguments))
      return route;
  }
  throw ApiError(501, fmt::format("safegate does not have the call {} {}.", method, excerpt_of(path, 300)));
}

Reply run_call(const Route& route, Call& call, std::string_view portal_token) {
  try {
    // A message needs only its application, and whoever changes one waits until every node has the change.
    if (route.handle != create_message || call.portal ||
        !call.service.catalog().load(call.input.name, call.argument(0)))
      call.service.catch_up();
    if (call.portal) admit_portal(route, call, portal_token);
    return route.handle(call);
  } catch (const ApiError& error) {
    return {error.status(), error.json()};
  } catch (const std::exception& error) {
    // A library's exception, or an answer too large for memory, must not end deliveries.
    log::error("input {}: {} {} failed: {}", call.input.name, route.method, route.pattern, error.what());
    return {500, ApiError(500, "The call failed; the gateway's log says why.").json()};
  }
}

}  // namespace safegate::webhooks
