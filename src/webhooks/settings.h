#pragma once

#include <string>

#include "config/component_type.h"
#include "engine/output.h"

// The settings of a webhooks input and of its output. The config::Graph owns them, and any thread may read them.
namespace safegate::webhooks {

struct InputSettings final : config::ComponentSettings {
  // Where customers reach the input, with no final slash. If it is empty, the request's Host says.
  std::string public_url;
};

struct EndpointOutputSettings final : engine::OutputSettings {
  // The input chose the destination, and the output moves a copy whose endpoint has another one by now.
  std::string destination(const Copy& copy) const override { return copy.destination; }
  std::optional<std::string> fixed_destination() const override { return std::nullopt; }
  bool has_passing_destinations() const override { return true; }
  RetryPolicy retry(const Copy& /*copy*/) const override { return retry_policy; }

  std::string input;
  RetryPolicy retry_policy{.max = 17, .interval = 5s, .backoff = Backoff::exponential, .max_interval = 6h};
  Duration timeout = 15s;
  Duration disable_after = 5 * 24h;
};

config::ComponentType input_type();

// Returns null unless the component is a webhooks input.
const InputSettings* settings_of(const config::Component* component);

bool is_endpoint_output(const config::Component& component);
// Returns the name of the input's output.
std::string endpoint_output_of(std::string_view input);

inline const EndpointOutputSettings& endpoint_settings_of(const config::Component& output) {
  return static_cast<const EndpointOutputSettings&>(*output.settings);
}

}  // namespace safegate::webhooks
