#include <fmt/core.h>

#include "base/units.h"
#include "webhooks/api/calls.h"
#include "webhooks/ids.h"
#include "webhooks/service.h"
#include "webhooks/stored_form.h"

namespace safegate::webhooks {
namespace {

// Each change writes the whole application, and one that is large would push others out of the cache.
constexpr size_t kLargestApplication = 256 * kKiB;
constexpr size_t kLongestDescription = 1024, kMostFilterTypes = 250, kMostChannels = 50;

// An empty list could mean all or none, so it is refused.
std::vector<std::string> read_filter(const Fields& body, std::string_view name, size_t most) {
  std::vector<std::string> names = body.plain_names(name, most);
  if (body.has(name) && names.empty())
    throw body.invalid(name, "The list is empty. Leave it out, or set it to null, for no filter.");
  return names;
}

// Version 2 of Svix's libraries renamed the field. A type that the endpoint already has may have been archived since.
void read_event_types(const Call& call, const Fields& body, Endpoint& endpoint) {
  if (!body.sets("filterTypes") && !body.sets("eventTypes")) return;
  const std::string_view name = body.has("eventTypes") ? "eventTypes" : "filterTypes";
  std::vector<std::string> wanted = read_filter(body, name, kMostFilterTypes);
  for (const std::string& each : wanted) {
    if (std::ranges::count(endpoint.event_types, each) > 0) continue;
    const Stored<EventDefinition> type = call.service.catalog().read_event_type(call.input.name, each);
    if (!type.exists() || type.value.archived) {
      throw body.invalid(name, fmt::format("The event type {} does not exist, or is archived. Create it first.", each));
    }
  }
  endpoint.event_types = std::move(wanted);
}

// `address` has the URL and the origin that the call gives, which have been checked.
void read_endpoint_fields(const Call& call, const Fields& body, const Endpoint& address, const Application& application,
                          Endpoint& endpoint) {
  if (!address.url.empty() && address.url != endpoint.url) {
    endpoint.url = address.url;
    endpoint.origin = address.origin;
    endpoint.failing_since = {};
  }
  if (body.sets("uid")) {
    const bool keeps_uid = call.request.method == "PUT" && endpoint.uid == call.argument(1) && !body.has("uid");
    const std::string uid = keeps_uid ? endpoint.uid : body.uid("uid", kEndpointPrefix);
    const Endpoint* holder = uid.empty() ? nullptr : application.find_endpoint(uid);
    if (holder != nullptr && holder != &endpoint)
      throw ApiError(409, "Another endpoint of the application has this uid.");
    endpoint.uid = uid;
  }
  if (body.sets("description")) endpoint.description = body.text("description", kLongestDescription);
  if (body.sets("channels")) endpoint.channels = read_filter(body, "channels", kMostChannels);
  if (body.sets("metadata")) endpoint.metadata = body.labels("metadata");
  if (body.sets("disabled") && body.flag("disabled") != endpoint.disabled) {
    endpoint.disabled = !endpoint.disabled;
    endpoint.disabled_reason.clear();
    endpoint.failing_since = {};
  }
  if (body.has("headers")) {
    endpoint.headers.clear();
    add_headers(body, endpoint.headers);
  }
  if (body.has("secret")) endpoint.secret = read_secret(body, "secret");
  read_event_types(call, body, endpoint);
  body.read_rate(endpoint.rate);
  endpoint.has_had_rate |= endpoint.rate != 0 || application.rate != 0;
  endpoint.updated = wall_now();
  check_size(application);
}

Endpoint& add_endpoint(const Fields& body, Application& application) {
  if (application.endpoints.size() >= Application::kMaxEndpoints) {
    throw ApiError(409, fmt::format("An application has at most {} endpoints.", Application::kMaxEndpoints));
  }
  Endpoint endpoint{.id = new_id(kEndpointPrefix), .secret = read_secret(body, "secret"), .created = wall_now()};
  const auto place = std::ranges::upper_bound(application.endpoints, endpoint.id, {}, &Endpoint::id);
  return *application.endpoints.insert(place, std::move(endpoint));
}

Endpoint read_address(const Call& call, const Fields& body) {
  call.application();
  Endpoint address;
  if (body.sets("url")) read_endpoint_url(call, body, address);
  return address;
}

// An endpoint has a flow for each sender that may use the input.
std::vector<Owner> flows_of(const Call& call, const std::string& endpoint) {
  const std::shared_ptr<const Environment> environment = call.service.environment();
  std::vector<Owner> flows;
  if (!environment->ingress.tokens.empty()) flows.push_back({"", endpoint});
  for (const auto& [name, sender] : environment->ingress.senders) {
    if (sender->inputs.contains(call.input.name)) flows.push_back({name, endpoint});
  }
  return flows;
}

}  // namespace

Json endpoint_json(const Call& call, const Endpoint& endpoint) {
  return {
      {"id", endpoint.id},
      {"uid", or_null(endpoint.uid)},
      {"url", call.shown_url(endpoint.url)},
      {"description", endpoint.description},
      {"disabled", endpoint.disabled},
      {"disabledReason", or_null(endpoint.disabled_reason)},
      {"failingSince", endpoint.failing_since == WallTime() ? Json() : Json(format_rfc3339(endpoint.failing_since))},
      {"filterTypes", or_null(endpoint.event_types)},
      {"eventTypes", or_null(endpoint.event_types)},
      {"channels", or_null(endpoint.channels)},
      {"metadata", endpoint.metadata},
      {"throttleRate", or_null(endpoint.rate)},
      {"rateLimit", or_null(endpoint.rate)},
      // Svix has given up endpoints' versions, but its older libraries still need the field.
      {"version", 1},
      {"createdAt", format_rfc3339(endpoint.created)},
      {"updatedAt", format_rfc3339(endpoint.updated)}};
}

void close_breakers(const Call& call, const std::string& endpoint) {
  call.service.deps().close_breakers(flows_of(call, endpoint));
}

void check_size(const Application& application) {
  if (encode_document(application).size() > kLargestApplication) {
    throw ApiError(409, fmt::format("An application's endpoints and their settings take at most {}.",
                                    format_size(kLargestApplication)));
  }
}

Reply list_endpoints(const Call& call) {
  const Query query(call.request.target);
  const bool descending = query.is_descending(true);
  std::string after = query.text("iterator");
  std::vector<Endpoint> endpoints = call.application()->endpoints;
  if (descending) std::reverse(endpoints.begin(), endpoints.end());
  std::erase_if(endpoints, [&](const Endpoint& each) {
    return !after.empty() && (descending ? each.id >= after : each.id <= after);
  });
  std::vector<std::string> items;
  for (size_t i = 0; i < std::min(endpoints.size(), query.limit()); ++i) {
    items.push_back(text_of(endpoint_json(call, endpoints[i])));
    after = endpoints[i].id;
  }
  return {200, page_json(items, after, items.size() == endpoints.size())};
}

Reply create_endpoint(const Call& call) {
  const Fields body(call.request.body);
  const Endpoint address = read_address(call, body);
  const uint64_t key = call.idempotency_key();
  Reply reply{201};
  call.change_application([&](Application& application) {
    const auto earlier = std::ranges::find_if(
        application.endpoints, [&](const Endpoint& each) { return repeats(key, each.creation_key, each.created); });
    const bool is_repeat = earlier != application.endpoints.end();
    Endpoint& endpoint = is_repeat ? *earlier : add_endpoint(body, application);
    endpoint.creation_key = key;
    if (!is_repeat) read_endpoint_fields(call, body, address, application, endpoint);
    reply.body = text_of(endpoint_json(call, endpoint));
  });
  return reply;
}

Reply get_endpoint(const Call& call) {
  return {200, text_of(endpoint_json(call, call.endpoint_of(*call.application())))};
}

Reply update_endpoint(const Call& call) {
  const Fields body(call.request.body, call.request.method == "PATCH");
  const Endpoint address = read_address(call, body);
  const std::string& name = call.argument(1);
  Reply reply;
  std::string id;
  call.change_application([&](Application& application) {
    const bool is_new = call.request.method == "PUT" && application.find_endpoint(name) == nullptr &&
                        !name.starts_with(kEndpointPrefix) && is_plain_name(name);
    if (is_new) add_endpoint(body, application).uid = name;
    Endpoint& endpoint = call.endpoint_of(application);
    read_endpoint_fields(call, body, address, application, endpoint);
    reply = {is_new ? 201 : 200, text_of(endpoint_json(call, endpoint))};
    id = endpoint.id;
  });
  close_breakers(call, id);
  return reply;
}

Reply delete_endpoint(const Call& call) {
  const Application changed = call.change_application([&](Application& application) {
    const std::string id = call.endpoint_of(application).id;
    std::erase_if(application.endpoints, [&](const Endpoint& each) { return each.id == id; });
  });
  call.service.tasks().cancel_for_deleted(call.input.name, changed.id, call.user());
  return {204};
}

}  // namespace safegate::webhooks
