#include "webhooks/deliveries.h"

#include <algorithm>

#include "base/rate.h"
#include "webhooks/ids.h"
#include "webhooks/message_properties.h"
#include "webhooks/settings.h"

namespace safegate::webhooks {
namespace {

// Only an attempt at an endpoint has a target, so one at an output that an operator chose does not count.
bool is_endpoint_attempt(const Event& event) { return event.type == EventType::attempt && !event.target.empty(); }

bool has_reached_endpoint(const Copy& copy) {
  return std::ranges::any_of(copy.events,
                             [](const Event& event) { return is_endpoint_attempt(event) && event.succeeded; });
}

DeliveryStatus status_of(const Copy& copy) {
  if (copy.state == CopyState::pending) return copy.attempts == 0 ? DeliveryStatus::pending : DeliveryStatus::sending;
  if (copy.state == CopyState::error) return DeliveryStatus::fail;
  return has_reached_endpoint(copy) ? DeliveryStatus::success : DeliveryStatus::canceled;
}

}  // namespace

std::string_view property_of(const Properties& properties, std::string_view name) {
  const auto found = std::ranges::find(properties, name, &Property::name);
  return found == properties.end() ? std::string_view() : found->value;
}

std::vector<std::string> property_list(const Properties& properties, std::string_view name) {
  std::vector<std::string> values;
  for (const Property& property : properties) {
    if (property.name == name) values.push_back(property.value);
  }
  return values;
}

FlowLimits limits_of(const Application& application, const Endpoint& endpoint) {
  const auto rate = static_cast<int64_t>(endpoint.rate != 0 ? endpoint.rate : application.rate);
  return {.spacing = rate != 0 ? std::chrono::nanoseconds(1s) / rate : endpoint.has_had_rate ? kLiftedSpacing : 0ns};
}

engine::Recipient recipient_of(const Application& application, const Endpoint& endpoint) {
  return {endpoint.id, endpoint.origin, limits_of(application, endpoint), list_of_attempts(endpoint.id)};
}

std::string_view name_of(DeliveryStatus status) {
  constexpr std::string_view kNames[] = {"success", "pending", "fail", "sending", "canceled"};
  return kNames[static_cast<size_t>(status)];
}

bool carries_payload(const Copy& copy) {
  return copy.state != CopyState::deleted && !has_reply_or_event(copy.suffix) &&
         !property_of(copy, kEventTypeProperty).empty();
}

Webhook::Webhook(const Message& message) : message_(message) {
  std::string output;
  for (size_t index = 0; index < message.copies.size(); ++index) {
    const Copy& copy = message.copies[index];
    if (!carries_payload(copy)) continue;
    if (original_ == nullptr) {
      original_ = &copy;
      output = endpoint_output_of(copy.content->arrival.input);
    }
    if (copy.owner.flow.empty()) continue;
    const auto found = std::ranges::find(deliveries_, copy.owner.flow, &Delivery::endpoint);
    Delivery& delivery = found != deliveries_.end() ? *found : deliveries_.emplace_back(Delivery{copy.owner.flow});
    delivery.copy = index;
    delivery.has_succeeded |= has_reached_endpoint(copy);
    delivery.is_redirected = copy.component != output;
    delivery.status = !delivery.is_redirected  ? status_of(copy)
                      : delivery.has_succeeded ? DeliveryStatus::success
                                               : DeliveryStatus::canceled;
  }
}

bool Webhook::belongs_to(std::string_view input, std::string_view application) const {
  return original_ != nullptr && original_->content->arrival.input == input &&
         property_of(*original_, kApplicationProperty) == application;
}

bool Webhook::is_expunged() const { return !property_of(*original_, kExpungedProperty).empty(); }

const Delivery* Webhook::delivery_to(std::string_view endpoint) const {
  const auto found = std::ranges::find(deliveries_, endpoint, &Delivery::endpoint);
  return found == deliveries_.end() ? nullptr : &*found;
}

std::vector<DeliveryAttempt> Webhook::attempts() const {
  std::vector<DeliveryAttempt> attempts;
  for (const Copy& copy : message_.copies) {
    if (!carries_payload(copy)) continue;
    bool is_manual = false;
    for (const Event& event : copy.events) {
      is_manual |= event.type >= EventType::reprocessed;
      if (is_endpoint_attempt(event)) attempts.push_back({&copy, &event, std::exchange(is_manual, false)});
    }
  }
  std::ranges::stable_sort(attempts, std::ranges::greater(),
                           [](const DeliveryAttempt& each) { return each.event->time; });
  return attempts;
}

}  // namespace safegate::webhooks
