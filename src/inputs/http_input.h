#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "config/component_type.h"
#include "http/webhook_signature.h"
#include "inputs/event_id.h"

// The component type `http`, whose requests come to /in/NAME. Any thread may call.
namespace safegate::inputs {

inline constexpr std::string_view kHttpInputType = "http";

// The settings of an http input. Its Component owns them, and they never change.
struct HttpInputSettings final : config::ComponentSettings {
  // If this is set, a signature takes the place of a token.
  std::optional<http::SigningKeys> verify;
  Duration tolerance = 5min;

  bool dedups = false;
  // This is empty if the event's id is in the id header of the signature's scheme.
  std::optional<EventIdSource> event_id;
  // This is empty if ingress.dedup_window applies.
  std::optional<Duration> dedup_window;
};

config::ComponentType http_input_type();

// Returns null if the component is no http input.
const HttpInputSettings* http_input_settings(const config::Component& component);

bool is_verified_input(const config::Component& component);

// Returns the body of the answer if the request only tests the input's URL, and so is no event.
std::optional<std::string> answer_to_url_check(const http::SignatureScheme& scheme, std::string_view body);

// Whether the request is the unsigned one with which Slack tests a server's certificate.
bool is_certificate_check(const http::SignatureScheme& scheme, std::string_view body);

}  // namespace safegate::inputs
