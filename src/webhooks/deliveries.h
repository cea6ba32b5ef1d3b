#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "engine/intake.h"
#include "message/copy_tree.h"
#include "webhooks/model.h"

// A stored message as the API sees it: one webhook, with a delivery for each of its endpoints. Any thread may call.
namespace safegate::webhooks {

// These return the first value of a property or an empty text, and all its values.
std::string_view property_of(const Properties& properties, std::string_view name);
inline std::string_view property_of(const Copy& copy, std::string_view name) {
  return property_of(copy.properties, name);
}
std::vector<std::string> property_list(const Properties& properties, std::string_view name);

FlowLimits limits_of(const Application& application, const Endpoint& endpoint);
engine::Recipient recipient_of(const Application& application, const Endpoint& endpoint);

// The numbers are those of Svix's API.
enum class DeliveryStatus : uint8_t { success, pending, fail, sending, canceled };
std::string_view name_of(DeliveryStatus status);

// All that one endpoint has had of a message.
struct Delivery {
  std::string_view endpoint;
  // The index of the latest copy for the endpoint.
  size_t copy = 0;
  DeliveryStatus status = DeliveryStatus::pending;
  bool has_succeeded = false;
  // An operator has sent that copy to another output, so its state says nothing of the endpoint.
  bool is_redirected = false;
};

struct DeliveryAttempt {
  const Copy* copy;
  const Event* event;
  // A user's action came just before it.
  bool is_manual;
};

// A view of a message, which must outlive it.
class Webhook {
 public:
  explicit Webhook(const Message& message);

  // Whether the message was sent to this application. Nothing else here may be called on one that was not.
  bool belongs_to(std::string_view input, std::string_view application) const;

  const Message& message() const { return message_; }
  // Returns the copy that has the webhook's properties and payload.
  const Copy& original() const { return *original_; }
  bool is_expunged() const;

  const std::vector<Delivery>& deliveries() const { return deliveries_; }
  const Delivery* delivery_to(std::string_view endpoint) const;
  // Returns the attempts at all endpoints, the latest first.
  std::vector<DeliveryAttempt> attempts() const;

 private:
  const Message& message_;
  const Copy* original_ = nullptr;
  std::vector<Delivery> deliveries_;
};

// Whether the copy carries the webhook's payload, rather than an event about it.
bool carries_payload(const Copy& copy);

}  // namespace safegate::webhooks
