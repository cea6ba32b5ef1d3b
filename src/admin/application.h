#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

// What operators may see of a webhooks input's customers. No member can hold a secret or a header's value, so no
// handler can show one. These are plain values that any thread may use. An empty text, a zero and a time at the epoch
// each stand for a value that is not set.
namespace safegate::admin {

struct WebhookEndpoint {
  std::string id;
  std::string uid;
  std::string url;
  std::string description;
  std::vector<std::string> event_types;
  std::vector<std::string> channels;
  std::vector<std::string> header_names;
  // Attempts a second, whether the limit is the endpoint's own or its application's.
  uint64_t rate = 0;
  bool disabled = false;
  std::string disabled_reason;
  WallTime created;
};

struct WebhookApplication {
  std::string input;
  std::string id;
  std::string uid;
  std::string name;
  WallTime created;
  std::vector<WebhookEndpoint> endpoints;
};

}  // namespace safegate::admin
