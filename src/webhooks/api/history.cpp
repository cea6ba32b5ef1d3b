#include <fmt/format.h>

#include "store/codec.h"
#include "webhooks/api/calls.h"
#include "webhooks/api/history_query.h"
#include "webhooks/deliveries.h"
#include "webhooks/ids.h"
#include "webhooks/message_properties.h"
#include "webhooks/service.h"

namespace safegate::webhooks {
namespace {

using engine::ReadDepth;

constexpr Duration kUsualStatsPeriod = 28 * 24h;
// How long a count may take, for a sender and for the portal.
constexpr Duration kCountingTime = 25s, kPortalCountingTime = 2s;

std::string webhook_json(const Webhook& webhook, bool with_payload) {
  const Copy& original = webhook.original();
  return message_json(original.id, original.properties, *original.content,
                      with_payload ? payload_json(original.content->body) : "{}");
}

Json delivery_json(const Webhook& webhook, const Delivery& delivery) {
  const Copy& copy = webhook.message().copies[delivery.copy];
  const bool waits = copy.state == CopyState::pending;
  return {
      {"status", static_cast<int>(delivery.status)},
      {"statusText", name_of(delivery.status)},
      {"nextAttempt", waits ? Json(format_rfc3339(wall_now() + std::max<Duration>(copy.due - now(), 0s))) : Json()}};
}

// Ids of one message's attempts sort by time.
std::string id_of_attempt(const DeliveryAttempt& attempt) {
  return fmt::format("{}{:014x}{:013x}", kAttemptPrefix, store::micros_of(attempt.event->time),
                     list_of_attempts(attempt.copy->owner.flow) >> 12);
}

// An egress proxy's name, address and login trouble are for the operator, and not for a customer.
std::string without_proxy(std::string detail) {
  constexpr std::string_view kThrough = " through the proxy ";
  if (const size_t at = detail.find(kThrough); at != detail.npos) {
    return detail.erase(at, detail.find(' ', at + kThrough.size()) - at);
  }
  return detail.find("the proxy ") == detail.npos ? detail : "The gateway could not connect to the endpoint.";
}

std::string attempt_json(const Call& call, const Webhook& webhook, const DeliveryAttempt& attempt,
                         const HistoryQuery& query) {
  const Event& event = *attempt.event;
  const std::string response = event.status != 0 ? event.answer
                               : call.portal     ? without_proxy(event.detail)
                                                 : event.detail;
  const std::string json = text_of({{"id", id_of_attempt(attempt)},
                                    {"msgId", public_id(attempt.copy->id)},
                                    {"endpointId", attempt.copy->owner.flow},
                                    {"url", call.shown_url(event.target)},
                                    {"response", query.with_content ? response : ""},
                                    {"responseStatusCode", event.status},
                                    {"responseDurationMs", event.took / 1ms},
                                    {"status", static_cast<int>(status_of_attempt(event))},
                                    {"statusText", name_of(status_of_attempt(event))},
                                    {"triggerType", attempt.is_manual ? 1 : 0},
                                    {"timestamp", format_rfc3339(event.time)}});
  return query.with_message ? joined(json, fmt::format(R"({{"msg":{}}})", webhook_json(webhook, query.with_content)))
                            : json;
}

std::optional<DeliveryAttempt> attempt_at(const Webhook& webhook, const store::ListPosition& position,
                                          const Endpoint& endpoint) {
  for (const DeliveryAttempt& attempt : webhook.attempts()) {
    const bool is_it = static_cast<uint64_t>(attempt.copy - webhook.message().copies.data()) == position.copy &&
                       attempt.event->time == position.time;
    if (is_it && attempt.copy->owner.flow == endpoint.id) return attempt;
  }
  return std::nullopt;
}

// Visits all of a list's entries in the period that the query's `since` and `until` give.
void scan_period(const Call& call, const Application& application, uint64_t list,
                 const std::function<void(const Webhook&, const store::ListPosition&)>& visit) {
  const Query query(call.request.target);
  const WallTime until = query.time("until").value_or(wall_now());
  const WallTime since = query.time("since").value_or(until - kUsualStatsPeriod);
  ListRange range(list, since, until + 1ms);
  const bool is_whole = scan_list(call, application, range, now() + (call.portal ? kPortalCountingTime : kCountingTime),
                                  [&](const Webhook& webhook, const store::ListPosition& position) {
                                    visit(webhook, position);
                                    return true;
                                  });
  if (!is_whole) throw Query::invalid("since", "The period has too many messages to count. Choose a shorter one.");
}

}  // namespace

Message find_message(const Call& call, const Application& application, ReadDepth depth) {
  const std::string& name = call.argument(1);
  const auto read = [&](const std::optional<MessageId>& id) {
    std::optional<Message> message = id ? call.service.deps().find(*id, depth) : std::nullopt;
    if (message && !Webhook(*message).belongs_to(call.input.name, application.id)) message.reset();
    return message;
  };
  std::optional<Message> found = read(parse_public_id(name));
  if (found) return std::move(*found);
  ListRange range(list_of_event_id(application.id, name), {}, WallTime::max());
  scan_list(call, application, range, kNever, [&](const Webhook& webhook, const store::ListPosition& position) {
    if (property_of(webhook.original(), kEventIdProperty) == name) found = read(position.id);
    return !found;
  });
  if (!found) throw ApiError::not_found("message (msg_id)");
  return std::move(*found);
}

Reply list_messages(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const HistoryQuery query(call);
  return page_of_list(call, *application, list_of_messages(application->id), query, query.with_content,
                      [&](const Webhook& webhook, const store::ListPosition& /*position*/) {
                        return webhook_json(webhook, query.with_content);
                      });
}

Reply get_message(const Call& call) {
  const HistoryQuery query(call);
  const Message message = find_message(call, *call.application(), depth_for(query.with_content));
  return {200, webhook_json(Webhook(message), query.with_content)};
}

Reply list_endpoint_messages(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = call.endpoint_of(*application);
  const HistoryQuery query(call);
  return page_of_list(call, *application, list_of_messages(application->id), query, query.with_content,
                      [&](const Webhook& webhook, const store::ListPosition& /*position*/) {
                        const Delivery* delivery = webhook.delivery_to(endpoint.id);
                        if (delivery == nullptr || query.status.value_or(delivery->status) != delivery->status)
                          return std::string();
                        return joined(text_of(delivery_json(webhook, *delivery)),
                                      webhook_json(webhook, query.with_content));
                      });
}

Reply list_message_endpoints(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Message message = find_message(call, *application, ReadDepth::without_bodies);
  const Webhook webhook(message);
  const Query query(call.request.target);
  std::string after = query.text("iterator");
  std::vector<std::string> items;
  for (const Endpoint& endpoint : application->endpoints) {
    const Delivery* delivery = webhook.delivery_to(endpoint.id);
    if (delivery == nullptr || endpoint.id <= after) continue;
    if (items.size() == query.limit()) return {200, page_json(items, after, false)};
    items.push_back(joined(text_of(endpoint_json(call, endpoint)), text_of(delivery_json(webhook, *delivery))));
    after = endpoint.id;
  }
  return {200, page_json(items, after, true)};
}

Reply list_endpoint_attempts(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = call.endpoint_of(*application);
  const HistoryQuery query(call);
  return page_of_list(
      call, *application, list_of_attempts(endpoint.id), query, query.with_content && query.with_message,
      [&](const Webhook& webhook, const store::ListPosition& position) {
        const std::optional<DeliveryAttempt> attempt = attempt_at(webhook, position, endpoint);
        return attempt && query.wants(*attempt->event) ? attempt_json(call, webhook, *attempt, query) : std::string();
      });
}

Reply list_message_attempts(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const HistoryQuery query(call);
  const Message message = find_message(call, *application, depth_for(query.with_content && query.with_message));
  const Webhook webhook(message);
  std::string endpoint = Query(call.request.target).text("endpoint_id");
  if (const Endpoint* named = endpoint.empty() ? nullptr : application->find_endpoint(endpoint)) endpoint = named->id;

  std::map<std::string, DeliveryAttempt, std::greater<>> attempts;
  for (const DeliveryAttempt& attempt : webhook.attempts()) {
    const bool is_wanted = (endpoint.empty() || attempt.copy->owner.flow == endpoint) && query.wants(webhook) &&
                           query.wants(*attempt.event) && query.after <= attempt.event->time &&
                           attempt.event->time < query.before;
    if (is_wanted) attempts.emplace(id_of_attempt(attempt), attempt);
  }
  std::vector<std::string> items;
  std::string last = query.iterator;
  auto next = last.empty() ? attempts.begin() : attempts.upper_bound(last);
  for (; next != attempts.end() && items.size() < query.limit; ++next) {
    items.push_back(attempt_json(call, webhook, next->second, query));
    last = next->first;
  }
  return {200, page_json(items, last, next == attempts.end())};
}

Reply get_attempt(const Call& call) {
  const HistoryQuery query(call);
  const Message message = find_message(call, *call.application(), depth_for(query.with_content && query.with_message));
  const Webhook webhook(message);
  for (const DeliveryAttempt& attempt : webhook.attempts()) {
    if (id_of_attempt(attempt) == call.argument(2)) return {200, attempt_json(call, webhook, attempt, query)};
  }
  throw ApiError::not_found("attempt (attempt_id)");
}

Reply get_endpoint_stats(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = call.endpoint_of(*application);
  std::map<std::string_view, uint64_t> counts{
      {"success", 0}, {"pending", 0}, {"sending", 0}, {"fail", 0}, {"canceled", 0}};
  scan_period(call, *application, list_of_messages(application->id),
              [&](const Webhook& webhook, const store::ListPosition& /*position*/) {
                if (const Delivery* delivery = webhook.delivery_to(endpoint.id)) ++counts[name_of(delivery->status)];
              });
  return {200, text_of(counts)};
}

// An attempt that has been made cannot be cancelled, so that count stays zero.
Reply get_attempt_stats(const Call& call) {
  const ApplicationCache::Shared application = call.application();
  const Endpoint& endpoint = call.endpoint_of(*application);
  std::map<std::string_view, uint64_t> counts{{"success", 0}, {"fail", 0}, {"canceled", 0}};
  scan_period(call, *application, list_of_attempts(endpoint.id),
              [&](const Webhook& webhook, const store::ListPosition& position) {
                if (const auto attempt = attempt_at(webhook, position, endpoint))
                  ++counts[name_of(status_of_attempt(*attempt->event))];
              });
  return {200, text_of(counts)};
}

}  // namespace safegate::webhooks
