#include "admin/routes.h"

#include <fmt/format.h>

#include "admin/alert_handlers.h"
#include "admin/application_handlers.h"
#include "admin/destination_handlers.h"
#include "admin/flow_handlers.h"
#include "admin/health.h"
#include "admin/query.h"
#include "admin/summary_handlers.h"
#include "http/url.h"

namespace safegate::admin {
namespace {

template <engine::Action::Kind kind>
ApiResponse acting(const Services& services, const ApiRequest& request) {
  return act_on_message(services, request, kind);
}

template <engine::ControlChange::Kind kind>
ApiResponse controlling(const Services& services, const ApiRequest& request) {
  return control_component(services, request, kind);
}

constexpr ParameterInfo kKeyParameter[] = {{"key", "Means exactly the copy that has this key."}};

// Adds the parameter `key` to a route that is about one message.
ApiRoute keyed(ApiRoute route) {
  route.parameters = kKeyParameter;
  return route;
}

ApiRoute needing(Rights rights, ApiRoute route) {
  route.needs = rights;
  return route;
}

ApiRoute audited_as(Audit audit, ApiRoute route) {
  route.audit = audit;
  return route;
}

// Returns the pattern with its variable replaced by the corresponding segment of `path`, and that segment.
std::pair<std::string, std::string_view> fill_in(std::string_view pattern, std::string_view path) {
  const size_t open = pattern.find('{');
  if (open >= path.size()) return {std::string(pattern), {}};
  const std::string_view segment = path.substr(open, path.find('/', open) - open);
  return {fmt::format("{}{}{}", pattern.substr(0, open), segment, pattern.substr(pattern.find('}') + 1)), segment};
}

}  // namespace

std::span<const ApiRoute> routes() {
  using Action = engine::Action::Kind;
  using ControlChange = engine::ControlChange::Kind;
  static constexpr ParameterInfo kBodyParameters[] = {
      kKeyParameter[0], {"original", "Gives the body as it arrived, before any edit.", "boolean"}};
  // clang-format off
  static const ApiRoute kRoutes[] = {
      {.method = "GET", .path = "/healthz", .name = "getHealth", .summary = "Answers while the process runs",
       .handle = get_health, .shape = ResponseShape::text, .runs_on = HandlerThread::loop},
      {.method = "GET", .path = "/readyz", .name = "getReadiness", .summary = "Answers 503 while intake would refuse",
       .handle = get_readiness, .shape = ResponseShape::text, .runs_on = HandlerThread::loop},
      {.method = "GET", .path = "/metrics", .name = "getMetrics", .summary = "Metrics for Prometheus",
       .handle = get_metrics, .shape = ResponseShape::text, .runs_on = HandlerThread::monitor},
      // The node that asks has recorded the user's call.
      audited_as(Audit::nothing,
        {.method = "POST", .path = kPeerPath, .name = "askNode", .handle = handle_peer_query, .runs_on = HandlerThread::peer}),
      needing(kAnyUser,
        {"GET", "/api/openapi.json", "getOpenApi", "This description", get_openapi, ResponseShape::document}),
      needing(kReadMessages,
        {"GET", "/api/status", "getStatus", "Version, counts and storage", get_status, ResponseShape::data, "Status"}),
      needing(kReadMessages | kControl,
        {"GET", "/api/health", "getProblems", "Everything that is wrong, gravest first",
         get_problems, ResponseShape::data, "Problems"}),
      needing(kReadMessages | kControl,
        {"GET", "/api/alerts", "listAlerts", "The alerts that are raised, alarms first",
         list_alerts, ResponseShape::list, "Alert"}),
      audited_as(Audit::reload,
        {"POST", "/api/reload", "reload", "Reads the configuration file again",
         reload_configuration, ResponseShape::data, "Reloaded"}),
      needing(kReadMessages,
        {"GET", "/api/errorqueue/count", "countErrors", "The number of messages in the Error Queue",
         get_error_count, ResponseShape::data, "Count"}),
      needing(kReadMessages,
        {"GET", "/api/errorqueue/groups", "listErrorGroups", "The Error Queue by component and cause, largest first",
         list_error_groups, ResponseShape::list, "ErrorGroup"}),
      needing(kReadMessages,
        {"GET", "/api/backlogs", "listBacklogs", "What waits at each output, and why",
         list_backlogs, ResponseShape::list, "Backlog"}),
      needing(kAnyUser,
        {"GET", "/api/user", "getUser", "The caller's name and rights", get_user, ResponseShape::data, "User"}),

      needing(kReadMessages,
        {.method = "GET", .path = "/api/messages", .name = "searchMessages", .summary = "Searches, newest first",
         .handle = search_messages, .shape = ResponseShape::list, .result = "Found", .parameters = search_parameters()}),
      needing(kReadMessages,
        keyed({"GET", "/api/messages/{id}", "getMessage", "A message, by its id or a copy's",
         get_message, ResponseShape::data, "Message"})),
      needing(kReadMessages,
        keyed({"GET", "/api/messages/{id}/steps", "getSteps", "The steps that led to a copy, and what each changed",
         list_steps, ResponseShape::data, "Steps"})),
      needing(kReadMessages,
        {.method = "GET", .path = "/api/messages/{id}/body", .name = "getBody", .summary = "A message's body",
         .handle = get_body, .shape = ResponseShape::bytes, .parameters = kBodyParameters}),
      needing(kModifyMessages,
        keyed({"DELETE", "/api/messages/{id}", "deleteMessage", "Removes copies that are not pending",
         acting<Action::remove>, ResponseShape::data, "Acted"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/reprocess", "reprocessMessage", "Tries again where it failed, with fresh retries",
         acting<Action::reprocess>, ResponseShape::data, "Acted"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/resend", "resendMessage", "Sends an ended copy to its output once more",
         acting<Action::resend>, ResponseShape::data, "Acted", "Resend"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/reinject", "reinjectMessage", "Starts it again from its input",
         acting<Action::reinject>, ResponseShape::data, "Acted"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/redirect", "redirectMessage", "Moves it to another output",
         acting<Action::redirect>, ResponseShape::data, "Acted", "Redirect"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/edit", "editMessage", "Changes its body, properties or target",
         acting<Action::edit>, ResponseShape::data, "Acted", "Edit"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/retry-now", "retryMessageNow", "Ends its wait for the next attempt",
         acting<Action::retry_now>, ResponseShape::data, "Acted"})),
      needing(kModifyMessages,
        keyed({"POST", "/api/messages/{id}/cancel", "cancelMessage", "Ends it without another attempt",
         acting<Action::cancel>, ResponseShape::data, "Acted"})),

      needing(kModifyMessages,
        {.method = "POST", .path = "/api/jobs", .name = "startJob", .summary = "Applies an action to a whole search",
         .handle = start_job, .result = "Job", .request = "JobOrder", .status = 202}),
      needing(kModifyMessages,
        audited_as(Audit::read, {"POST", "/api/jobs/preview", "previewJob", "Counts what a job would change",
         preview_job, ResponseShape::data, "JobPreview", "JobOrder"})),
      needing(kModifyMessages,
        {"GET", "/api/jobs", "listJobs", "Recent jobs, newest first", list_jobs, ResponseShape::list, "Job"}),
      needing(kModifyMessages,
        {"GET", "/api/jobs/{id}", "getJob", "A job's progress", get_job, ResponseShape::data, "Job"}),
      needing(kModifyMessages,
        {"POST", "/api/jobs/{id}/cancel", "cancelJob", "Ends a job early", cancel_job, ResponseShape::data, "Job"}),

      needing(kReadMessages | kControl,
        {.method = "GET", .path = "/api/destinations", .name = "listDestinations", .summary = "Destinations, by origin",
         .handle = list_destinations, .shape = ResponseShape::list, .result = "Destination",
         .parameters = destination_parameters()}),
      needing(kControl,
        {"POST", "/api/destinations/{origin}/pause", "pauseDestination", "Starts no more attempts to it",
         pause_destination, ResponseShape::data, "Destination"}),
      needing(kControl,
        {"POST", "/api/destinations/{origin}/resume", "resumeDestination", "Ends its pause",
         resume_destination, ResponseShape::data, "Destination"}),
      needing(kControl,
        {"POST", "/api/destinations/pause", "pauseNamedDestination", "Pauses the destination that the body names",
         pause_destination, ResponseShape::data, "Destination", "DestinationOrder"}),
      needing(kControl,
        {"POST", "/api/destinations/resume", "resumeNamedDestination", "Resumes the destination that the body names",
         resume_destination, ResponseShape::data, "Destination", "DestinationOrder"}),

      needing(kReadMessages | kControl,
        {.method = "GET", .path = "/api/flows", .name = "listFlows", .summary = "Flows, by sender and name",
         .handle = list_flows, .shape = ResponseShape::list, .result = "Flow", .parameters = flow_parameters()}),
      needing(kControl,
        {"POST", "/api/flows/pause", "pauseFlow", "Starts no more attempts for the flow that the body names",
         pause_flow, ResponseShape::data, "Flow", "FlowOrder"}),
      needing(kControl,
        {"POST", "/api/flows/resume", "resumeFlow", "Ends its pause", resume_flow, ResponseShape::data, "Flow", "FlowOrder"}),

      needing(kReadMessages, audited_as(Audit::read,
        {.method = "GET", .path = "/api/applications", .name = "listApplications",
         .summary = "The webhooks inputs' applications, by input and age", .handle = list_applications,
         .shape = ResponseShape::list, .result = "ApplicationSummary", .parameters = application_parameters()})),
      needing(kReadMessages, audited_as(Audit::read,
        {.method = "GET", .path = "/api/applications/{application}", .name = "getApplication",
         .summary = "An application with its endpoints, by its id or uid", .handle = get_application,
         .result = "Application", .parameters = application_parameters().first(1)})),

      needing(kReadMessages | kControl,
        {"GET", "/api/connectors", "listConnectors", "The edges of the route graph",
         list_connectors, ResponseShape::list, "Connector"}),
      needing(kReadMessages | kControl,
        {"GET", "/api/components", "listComponents", "All components", list_components, ResponseShape::list, "Component"}),
      needing(kReadMessages | kControl,
        {"GET", "/api/components/{name}", "getComponent", "A component's state and counts",
         get_component, ResponseShape::data, "Component"}),
      needing(kControl,
        {"POST", "/api/components/{name}/start", "startComponent", "Starts a component",
         controlling<ControlChange::start>, ResponseShape::data, "Component"}),
      needing(kControl,
        {"POST", "/api/components/{name}/stop", "stopComponent", "Stops it: an output queues, an input refuses",
         controlling<ControlChange::stop>, ResponseShape::data, "Component"}),
      needing(kControl,
        {"POST", "/api/components/{name}/reset-counts", "resetCounts", "Zeroes sent, errors and failed_since_reset",
         controlling<ControlChange::reset_counts>, ResponseShape::data, "Component"}),

      needing(kReadState,
        {"GET", "/api/transientstate", "listState", "Transient state", list_state, ResponseShape::list, "StateEntry"}),
      needing(kReadState,
        {"GET", "/api/transientstate/{key}", "getState", "One key of transient state, with its ETag",
         get_state, ResponseShape::data, "StateEntry"}),
      needing(kModifyState,
        {.method = "PUT", .path = "/api/transientstate/{key}", .name = "putState",
         .summary = "Sets or clears a key. The header If-Exists (*, none or an ETag) makes it conditional",
         .handle = put_state, .shape = ResponseShape::nothing, .request = "StateOrder", .status = 204}),
  };
  // clang-format on
  return kRoutes;
}

Audit audit_of(const ApiRoute& route) {
  if (route.audit) return *route.audit;
  if (route.method != "GET") return Audit::change;
  return route.path.starts_with("/api/messages") ? Audit::read : Audit::nothing;
}

bool needs_token(std::string_view path) { return path == "/api" || path.starts_with("/api/"); }

Result<RouteMatch, ApiResponse> find_route(std::string_view method, std::string_view path) {
  constexpr size_t kLongestHinted = 200;
  if (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  std::vector<std::string_view> allowed;
  std::vector<std::string> others;
  for (const ApiRoute& route : routes()) {
    auto [filled, segment] = fill_in(route.path, path);
    if (filled != path) {
      others.push_back(std::move(filled));
      continue;
    }
    if (route.method == (method == "HEAD" ? "GET" : method)) {
      const std::string path_argument = http::percent_decode(segment);
      // Spaces are part of a state key, while no id or name has any.
      return RouteMatch{&route, route.path.ends_with("{key}") ? path_argument : std::string(trim(path_argument))};
    }
    allowed.push_back(route.method == "GET" ? "GET, HEAD" : route.method);
  }
  if (!allowed.empty()) {
    const std::string methods = fmt::format("{}", fmt::join(allowed, ", "));
    ApiResponse response =
        error_response(405, fmt::format("{} takes {}, not {}", in_quotes(path), methods, in_quotes(method)));
    response.headers += fmt::format("Allow: {}\r\n", methods);
    return response;
  }
  std::string message = "there is no call " + in_quotes(path);
  if (needs_token(path) && path.size() <= kLongestHinted) {
    const std::vector<std::string_view> paths(others.begin(), others.end());
    message += fmt::format(": did you mean {}?", in_quotes(nearest_name(path, paths)));
  }
  return error_response(404, message);
}

}  // namespace safegate::admin
