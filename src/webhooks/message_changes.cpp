#include "webhooks/message_changes.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/random.h"
#include "engine/router.h"
#include "webhooks/json.h"
#include "webhooks/message_properties.h"

namespace safegate::webhooks {

engine::Action resend_action(const Delivery& delivery, const std::string& user) {
  using Kind = engine::Action::Kind;
  const bool is_waiting = delivery.status == DeliveryStatus::pending || delivery.status == DeliveryStatus::sending;
  return {.kind = is_waiting                                ? Kind::retry_now
                  : delivery.status == DeliveryStatus::fail ? Kind::reprocess
                                                            : Kind::resend,
          .keeps_delays = true,
          .actor = {.user = user}};
}

engine::CopySelection selection_of(const Webhook& webhook, const Delivery& delivery) {
  return {.id = webhook.original().id, .keys = {delivery.copy}};
}

engine::Mutation add_delivery(const config::Graph& graph, const config::Component& input, const Webhook& webhook,
                              const engine::Recipient& recipient, const std::string& user, ClockReading now) {
  const Copy& original = webhook.original();
  // The content tells the store which body the delivery shares, where the message has come from another node.
  engine::Mutation mutation{.copy = std::make_unique<Copy>(Copy{.id = original.id,
                                                                .content = original.content,
                                                                .state = CopyState::finished,
                                                                .identity = original.identity,
                                                                .handle = original.handle}),
                            .only_adds_children = true,
                            .by_operator = true};
  engine::Router router(graph, mutation, now);
  Copy& added = router.spawn(original, "");
  // Deliveries that are added at once do not conflict, and with one suffix the later would replace the earlier.
  added.suffix = fmt::format("-replay{:x}", random_number() >> 16);
  std::erase_if(added.properties, [](const Property& property) { return property.from_outcome; });
  added.listings.clear();
  added.cause = Cause::none;
  added.is_resend = false;
  router.address(added, *graph.find(input.own_output), recipient);
  router.note(added, EventType::resent).user = user;
  // A replay does not hurry a message that was sent for later.
  if (const auto due = parse_time(property_of(added, kDeliverAtProperty)))
    added.due += std::max<Duration>(*due - now.wall, 0s);
  return mutation;
}

std::vector<engine::Mutation> expunge_payload(const config::Graph& graph, const Webhook& webhook,
                                              const std::string& user, ClockReading now) {
  std::vector<engine::Mutation> mutations;
  for (const Copy& copy : webhook.message().copies) {
    if (!carries_payload(copy) || !property_of(copy, kExpungedProperty).empty()) continue;
    engine::Mutation& mutation =
        mutations.emplace_back(engine::Mutation{.copy = std::make_unique<Copy>(Copy{.id = copy.id,
                                                                                    .suffix = copy.suffix,
                                                                                    .content = copy.content,
                                                                                    .state = CopyState::deleted,
                                                                                    .component = copy.component,
                                                                                    .owner = copy.owner,
                                                                                    .identity = copy.identity,
                                                                                    .handle = copy.handle}),
                                                .by_operator = true});
    engine::Router router(graph, mutation, now);
    Copy& kept = router.spawn(copy, "");
    kept.events = copy.events;
    kept.listings = copy.listings;
    kept.properties.push_back({std::string(kExpungedProperty), "true"});
    engine::Router::set_content(kept, std::make_shared<Content>(Content{.arrival = copy.content->arrival,
                                                                        .method = copy.content->method,
                                                                        .headers = std::string(kJsonContentType),
                                                                        .body = R"({"expired":true})"}));
    router.note(kept, EventType::edited, "The payload is expunged.").user = user;
    if (!is_unfinished(kept)) continue;
    router.note(kept, EventType::cancelled).user = user;
    router.end(kept, CopyState::cancelled);
  }
  return mutations;
}

}  // namespace safegate::webhooks
