#include "admin/application_handlers.h"

#include <fmt/core.h>

#include <algorithm>

#include "admin/access.h"
#include "admin/masking.h"
#include "admin/pager.h"
#include "admin/query.h"

namespace safegate::admin {
namespace {

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json webhook_endpoint_json(const WebhookEndpoint& endpoint) {
  return {{"id", endpoint.id},
          {"uid", null_if_empty(endpoint.uid)},
          {"url", mask_userinfo(endpoint.url)},
          {"description", mask_userinfo(endpoint.description)},
          {"event_types", endpoint.event_types},
          {"channels", endpoint.channels},
          {"header_names", endpoint.header_names},
          {"rate", endpoint.rate != 0 ? Json(fmt::format("{}/s", endpoint.rate)) : Json()},
          {"disabled", endpoint.disabled},
          {"disabled_reason", null_if_empty(endpoint.disabled_reason)},
          {"created_at", format_rfc3339(endpoint.created)}};
}

Json application_summary_json(const WebhookApplication& application) {
  return {{"input", application.input},
          {"id", application.id},
          {"uid", null_if_empty(application.uid)},
          {"name", application.name},
          {"endpoint_count", application.endpoints.size()},
          {"disabled_count", std::ranges::count(application.endpoints, true, &WebhookEndpoint::disabled)},
          {"created_at", format_rfc3339(application.created)}};
}

std::optional<std::string_view> application_parameter(const ApiRequest& request, std::string_view name) {
  const auto found = std::ranges::find_if(request.parameters, [&](const auto& each) { return each.first == name; });
  return found == request.parameters.end() ? std::nullopt : std::optional(trim(found->second));
}

// No name has a space or a character that sorts before it, so these keys are in the order of the inputs' names.
std::string application_list_key(std::string_view input, std::string_view id) {
  return fmt::format("{} {}", input, id);
}

// Returns the webhooks inputs that the user may read, or the one of them that the request names, in order.
Result<std::vector<std::string_view>> chosen_webhook_inputs(const ApiRequest& request, const config::Graph& graph) {
  std::vector<std::string_view> inputs = components_open_to(*request.user, kReadMessages, graph);
  std::erase_if(inputs, [&](std::string_view name) { return graph.find(name)->own_output.empty(); });
  const std::optional<std::string_view> named = application_parameter(request, "input");
  if (!named) return inputs;
  if (std::ranges::count(inputs, *named) > 0) return std::vector{*named};
  return Error{fmt::format("there is no webhooks input {} that you may read", in_quotes(*named))};
}

// Returns the input's applications from the key `from` on: at most `limit` of them, or the one that the request names.
std::vector<WebhookApplication> read_applications(const Services& services, const ApiRequest& request,
                                                  std::string_view input, std::string_view from, size_t limit) {
  const std::string prefix = application_list_key(input, "");
  const bool is_within = from.starts_with(prefix);
  if (limit == 0 || (!is_within && from > prefix)) return {};
  const std::string_view after = is_within ? from.substr(prefix.size()) : "";
  const std::optional<std::string_view> named = application_parameter(request, "application");
  if (!named) return services.control.applications(input, after, limit);
  std::optional<WebhookApplication> found = services.control.application(input, *named);
  if (!found || found->id <= after) return {};
  return {std::move(*found)};
}

}  // namespace

std::span<const ParameterInfo> application_parameters() {
  static const ParameterInfo kAll[] = {{"input", "Only this webhooks input's."},
                                       {"application", "Only those with exactly this id or uid."},
                                       search_parameters().last(2).front(),
                                       search_parameters().back()};
  return kAll;
}

ApiResponse list_applications(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  const Result<std::vector<std::string_view>> inputs = chosen_webhook_inputs(request, *graph);
  if (!inputs) return error_response(404, inputs.error().message);
  Result<Pager> pager = Pager::start(request);
  if (!pager) return error_response(400, pager.error().message);
  while (const std::optional<engine::KeyRange> range = pager->next_range()) {
    size_t left = range->limit;
    for (const std::string_view input : *inputs) {
      for (const WebhookApplication& each : read_applications(services, request, input, range->from, left)) {
        --left;
        if (pager->visit(application_list_key(input, each.id))) pager->add(application_summary_json(each));
      }
    }
  }
  return pager->response();
}

ApiResponse get_application(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  const Result<std::vector<std::string_view>> inputs = chosen_webhook_inputs(request, *graph);
  if (!inputs) return error_response(404, inputs.error().message);
  std::optional<WebhookApplication> found;
  for (const std::string_view input : *inputs) {
    std::optional<WebhookApplication> application = services.control.application(input, request.path_argument);
    if (!application) continue;
    if (found) {
      return error_response(
          400, fmt::format("the inputs {} and {} both have this uid; give the parameter input", found->input, input));
    }
    found = std::move(application);
  }
  if (!found) {
    return error_response(
        404, fmt::format("there is no application {} that you may read", in_quotes(request.path_argument)));
  }
  Json json = application_summary_json(*found);
  json["endpoints"] = Json::array();
  for (const WebhookEndpoint& endpoint : found->endpoints) json["endpoints"].push_back(webhook_endpoint_json(endpoint));
  return data_response(std::move(json));
}

}  // namespace safegate::admin
