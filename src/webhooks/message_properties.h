#pragma once

#include <string_view>

#include "message/properties.h"

// The properties of a webhook's copies. The endpoint of a delivery is its flow.
namespace safegate::webhooks {

inline constexpr std::string_view kApplicationProperty = "webhook:app";
inline constexpr std::string_view kEventTypeProperty = "webhook:type";
inline constexpr std::string_view kEventIdProperty = "webhook:eventId";
inline constexpr std::string_view kChannelProperty = "webhook:channel";
inline constexpr std::string_view kTagProperty = "webhook:tag";
inline constexpr std::string_view kDeliverAtProperty = "webhook:deliverAt";
// The type of what goes along on_event.
inline constexpr std::string_view kEventProperty = "webhook:event";
// The endpoint that such an event is about, or the only one that a test event is for.
inline constexpr std::string_view kEndpointProperty = "webhook:endpoint";

}  // namespace safegate::webhooks
