#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/time.h"

// What a webhooks input keeps besides messages. These are plain values that any thread may use. An empty text, an empty
// list, a zero and a time at the epoch each stand for a value that is not set.
namespace safegate::webhooks {

using Labels = std::map<std::string, std::string>;

// A secret that has been rotated away, and still signs for a while.
struct RetiredSecret {
  std::string secret;
  WallTime expires;
};

struct Endpoint {
  bool wants(std::string_view event_type, std::span<const std::string> of_message) const {
    const auto is_heard = [&](const std::string& channel) { return std::ranges::count(channels, channel) > 0; };
    return (event_types.empty() || std::ranges::count(event_types, event_type) > 0) &&
           (channels.empty() || std::ranges::any_of(of_message, is_heard));
  }

  std::string id;
  std::string uid;
  std::string url;
  std::string origin;
  std::string description;
  std::vector<std::string> event_types;
  std::vector<std::string> channels;
  Labels metadata;
  Labels headers;
  // Attempts a second. Once there has been a limit, messages say that there is none, so that their flow lets go of it.
  uint64_t rate = 0;
  bool has_had_rate = false;
  std::string secret;
  std::vector<RetiredSecret> retired_secrets;
  WallTime created;
  WallTime updated;
  bool disabled = false;
  // Why the gateway disabled the endpoint, if it did.
  std::string disabled_reason;
  // The first of an unbroken run of failures, and a recent one of that run.
  WallTime failing_since;
  WallTime failed_at;
  // The digests of the idempotency keys with which the endpoint was created, and its secret last rotated.
  uint64_t creation_key = 0;
  uint64_t rotation_key = 0;
};

// From `effective` on, ends the portal tokens that were issued in a period, for one session or for any.
struct Revocation {
  WallTime issued_from;
  WallTime issued_until;
  uint64_t session = 0;
  WallTime effective;
};

// One customer. It is stored whole with its endpoints, so a message sees all of them as of one moment.
struct Application {
  static constexpr size_t kMaxEndpoints = 200;

  const Endpoint* find_endpoint(std::string_view id_or_uid) const {
    const auto found = std::ranges::find_if(endpoints, [&](const Endpoint& each) {
      return each.id == id_or_uid || (each.uid == id_or_uid && !each.uid.empty());
    });
    return found == endpoints.end() ? nullptr : &*found;
  }
  Endpoint* find_endpoint(std::string_view id_or_uid) {
    return const_cast<Endpoint*>(std::as_const(*this).find_endpoint(id_or_uid));
  }

  std::string id;
  std::string uid;
  std::string name;
  Labels metadata;
  // The rate of each endpoint that has none of its own.
  uint64_t rate = 0;
  WallTime created;
  WallTime updated;
  uint64_t creation_key = 0;
  // The key that signs the portal's tokens.
  std::string portal_key;
  std::vector<Revocation> revocations;
  // The endpoints are in the order of their ids.
  std::vector<Endpoint> endpoints;
};

// What Svix calls an event type.
struct EventDefinition {
  std::string name;
  std::string description;
  std::string group;
  // A JSON object.
  std::string schemas;
  std::vector<std::string> feature_flags;
  bool archived = false;
  bool deprecated = false;
  WallTime created;
  WallTime updated;
  uint64_t creation_key = 0;
};

// Work that goes through an application's messages: a recovery or a replay for one endpoint, or the cancelling of the
// deliveries to endpoints that have been deleted.
struct Task {
  // The numbers are stored.
  enum class Kind : uint8_t { recover, replay, cancel };

  // What the task is for. Each subject has one task of each kind, which the next replaces.
  const std::string& subject() const { return kind == Kind::cancel ? application : endpoint; }

  std::string id;
  std::string input;
  std::string application;
  std::string endpoint;
  // The named sender or the portal, as the messages' histories name it.
  std::string user;
  Kind kind = Kind::recover;
  bool is_running = true;
  // Why the task has ended early, if it has.
  std::string failure;
  // The messages from the first of these times until just before the second are yet to be gone through.
  WallTime from;
  WallTime until;
  uint64_t messages_sent = 0;
  WallTime created;
  WallTime updated;
  uint64_t creation_key = 0;
};

}  // namespace safegate::webhooks
