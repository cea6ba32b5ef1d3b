#include "webhooks/events.h"

#include "engine/router.h"
#include "message/properties.h"
#include "webhooks/ids.h"
#include "webhooks/json.h"
#include "webhooks/message_properties.h"
#include "webhooks/settings.h"

namespace safegate::webhooks {
namespace {

std::shared_ptr<Content> event_content(std::string_view type, const Application& application, const Endpoint& endpoint,
                                       Json data) {
  data.update({{"appId", application.id},
               {"appUid", or_null(application.uid)},
               {"endpointId", endpoint.id},
               {"endpointUid", or_null(endpoint.uid)}});
  return std::make_shared<Content>(Content{.method = "POST",
                                           .headers = std::string(kJsonContentType),
                                           .body = text_of({{"type", type}, {"data", std::move(data)}})});
}

Properties event_properties(std::string_view type, const Application& application, const Endpoint& endpoint) {
  return {{std::string(kEventProperty), std::string(type)},
          {std::string(kApplicationProperty), application.id},
          {std::string(kEndpointProperty), endpoint.id}};
}

}  // namespace

void add_exhausted_event(engine::Outcome& outcome, const Copy& copy, const Application& application,
                         const Endpoint& endpoint) {
  constexpr std::string_view kType = "message.attempt.exhausted";
  const Json attempt = {{"responseStatusCode", outcome.status}, {"timestamp", format_rfc3339(wall_now())}};
  outcome.event = event_content(kType, application, endpoint,
                                {{"msgId", public_id(copy.id)},
                                 {"msgEventId", or_null(property_text(copy, kEventIdProperty).value_or(""))},
                                 {"lastAttempt", attempt}});
  outcome.event_properties = event_properties(kType, application, endpoint);
}

engine::Mutation disabled_event(const config::Graph& graph, const config::Component& output,
                                const Application& application, const Endpoint& endpoint, const std::string& sender) {
  constexpr std::string_view kType = "endpoint.disabled";
  const ClockReading now = Clock().read();
  std::shared_ptr<Content> content = event_content(kType, application, endpoint,
                                                   {{"failSince", format_rfc3339(endpoint.failing_since)},
                                                    {"trigger", "automatic"},
                                                    {"reason", endpoint.disabled_reason}});
  content->arrival = {endpoint_settings_of(output).input, now.wall};
  engine::Mutation mutation{
      .kind = engine::Mutation::Kind::accept,
      .copy = std::make_unique<Copy>(Copy{.content = std::move(content),
                                          .component = output.name,
                                          .owner = {.sender = sender},
                                          .properties = event_properties(kType, application, endpoint)})};
  engine::Router(graph, mutation, now).follow(*mutation.copy, output.on_reply, Stage::route_reply);
  return mutation;
}

}  // namespace safegate::webhooks
