#pragma once

#include <array>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/intake.h"
#include "http/messages.h"
#include "inputs/settings.h"
#include "webhooks/catalog.h"
#include "webhooks/portal_token.h"

namespace safegate::webhooks {

class Service;

// A message that the call's shard is to store before it answers.
struct Submission {
  std::shared_ptr<Content> content;
  engine::EnqueueOptions options;
  // The answer repeats the payload, which is then known to be JSON.
  bool echoes_payload = false;
};

struct Reply {
  int status = 200;
  std::string body;
  std::optional<Submission> submission;
};

// One call of the API, with its caller known. It belongs to one thread at a time.
struct Call {
  // The arguments in the path. The application's is always first.
  const std::string& argument(size_t index) const { return arguments[index]; }
  // The name that messages' histories give the caller.
  std::string user() const;
  // Returns an endpoint's URL, with its login only if the caller may also see the endpoint's headers.
  std::string shown_url(const std::string& url) const;
  // The digest of the Idempotency-Key header, or zero.
  uint64_t idempotency_key() const;

  // These wait for the disk, and throw if the path names no application, or no endpoint of it.
  ApplicationCache::Shared application() const;
  // Runs `change` on the stored application and stores the result, again if another write has come between.
  Application change_application(const std::function<void(Application&)>& change) const;
  const Endpoint& endpoint_of(const Application& application, size_t index = 1) const;
  Endpoint& endpoint_of(Application& application) const;

  Service& service;
  std::shared_ptr<const config::Graph> graph;
  const config::Component& input;
  http::Request request;
  std::array<std::string, 3> arguments;
  // The sender is null for an anonymous one. For a call from the portal, it is the one that made the link.
  std::shared_ptr<const inputs::NamedSender> sender;
  std::optional<PortalToken> portal;
};

// Returns the body of a page of a list. `next` is the iterator of the page after it, and `is_last` says that there is
// none.
std::string page_json(const std::vector<std::string>& items, const std::string& next, bool is_last);

// A creation is recognised by its idempotency key for this long.
inline constexpr Duration kIdempotencyWindow = 12h;

inline bool repeats(uint64_t key, uint64_t stored_key, WallTime stored_at) {
  return key != 0 && key == stored_key && wall_now() - stored_at < kIdempotencyWindow;
}

}  // namespace safegate::webhooks
