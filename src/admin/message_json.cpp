#include "admin/message_json.h"

#include <nlohmann/json.hpp>

#include "admin/masking.h"
#include "message/properties.h"

namespace safegate::admin {
namespace {

Json text_or_null(std::string_view text) { return text.empty() ? Json() : Json(text); }

Json target_of(const Copy& copy) {
  return copy.content->delivery ? Json(mask_userinfo(copy.content->delivery->target)) : Json();
}

// Where the copy is and, in the Error Queue, why.
void add_whereabouts(const Copy& copy, Json& object) {
  const bool failed = copy.state == CopyState::error;
  object["component"] = text_or_null(copy.component);
  object["destination"] = text_or_null(copy.destination);
  object["target"] = target_of(copy);
  object["attempts"] = copy.attempts;
  object["cause"] = failed ? text_or_null(name_of(copy.cause)) : Json();
  object["failed_at"] = failed ? Json(format_rfc3339(copy.error_time)) : Json();
}

Json copy_json(const Copy& copy, Moment moment) {
  Json object = {{"id", copy.id_text()}, {"state", name_of(copy.state)}};
  add_whereabouts(copy, object);
  const bool waits = copy.state == CopyState::pending && copy.due != kNever;
  object["due"] = waits ? Json(format_rfc3339(moment.wall + (copy.due - moment.instant))) : Json();
  const bool expires = copy.expires != kNever;
  object["expires_at"] = expires ? Json(format_rfc3339(moment.wall + (copy.expires - moment.instant))) : Json();
  object["order_key"] = text_or_null(copy.order_key);
  object["damaged"] = copy.damaged;
  return object;
}

Json properties_json(const Copy& copy) {
  // Adding to the object by name would take quadratic time over a head of many small headers.
  std::map<std::string, std::vector<std::string>> by_name;
  for (const Property& property : all_properties(copy)) {
    by_name[property.name].push_back(mask_property(property.name, property.value));
  }
  Json::object_t object;
  for (const auto& [name, values] : by_name) {
    object.emplace_back(name, values.size() == 1 ? Json(values.front()) : Json(values));
  }
  return object;
}

Json event_json(WallTime time, std::string_view type, const Copy& copy, std::string_view component) {
  return {{"time", format_rfc3339(time)}, {"type", type}, {"copy", copy.id_text()}, {"component", component}};
}

Json event_json(const Copy& copy, const Event& event) {
  Json object = event_json(event.time, name_of(event.type), copy, event.component);
  const bool is_attempt = event.type == EventType::attempt;
  if (is_attempt) {
    object["attempt"] = event.attempt;
    object["result"] = event.succeeded ? "success" : "failure";
  }
  if (is_attempt || event.status != 0) object["status"] = event.status == 0 ? Json() : Json(event.status);
  if (event.cause != Cause::none) object["cause"] = name_of(event.cause);
  if (is_attempt || !event.detail.empty()) object["detail"] = text_or_null(mask_userinfo(event.detail));
  return object;
}

Json events_json(const Message& message) {
  std::vector<std::pair<const Copy*, const Event*>> path;
  for (const Copy& copy : message.copies) {
    for (const Event& event : copy.events) path.emplace_back(&copy, &event);
  }
  // The events of one step share a time, and stay in the order in which they were made.
  std::ranges::stable_sort(path, {}, [](const auto& step) { return step.second->time; });

  const Arrival& arrival = message.root().content->arrival;
  Json events = Json::array();
  events.push_back(event_json(arrival.time, "stored", message.root(), arrival.input));
  for (const auto& [copy, event] : path) events.push_back(event_json(*copy, *event));
  return events;
}

}  // namespace

Json message_summary(const Message& message, const Copy& principal) {
  const Content& original = *message.root().content;
  Json object = {{"id", message.root().id.text()},
                 {"state", name_of(message.state())},
                 {"received_at", format_rfc3339(original.arrival.time)},
                 {"input", original.arrival.input},
                 {"method", original.method},
                 {"copy", principal.id_text()}};
  add_whereabouts(principal, object);
  const std::optional<std::string> detail = property_text(principal, kErrorDetail);
  object["error_detail"] = text_or_null(mask_userinfo(detail.value_or("")));
  return object;
}

Json message_detail(const Message& message, const Copy& principal, Moment moment) {
  Json copies = Json::array();
  for (const Copy& copy : message.copies) copies.push_back(copy_json(copy, moment));
  Json object = message_summary(message, principal);
  const Json own = copy_json(principal, moment);
  for (const char* field : {"expires_at", "order_key"}) object[field] = own[field];
  object["properties"] = properties_json(principal);
  object["copies"] = std::move(copies);
  object["events"] = events_json(message);
  return object;
}

}  // namespace safegate::admin
