#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/access_scope.h"
#include "message/copy.h"

// An operator's action on messages, and its result. These are plain values that any thread may use.
namespace safegate::engine {

// The user who acts, and the components at which that user may read and modify messages.
struct Actor {
  std::string user;
  // The number of the job that acts for the user, or zero.
  uint64_t job = 0;
  AccessScope readable;
  AccessScope modifiable;
};

// What an operator does to a message.
struct Action {
  enum class Kind : uint8_t { reprocess, reinject, redirect, edit, retry_now, cancel, remove, resend };

  // A reprocess or a resend can carry an edit, which is then stored in the same mutation.
  bool edits() const { return body || target || !set_properties.empty() || !remove_properties.empty(); }
  // Whether the action puts copies in a queue to be sent.
  bool sends() const { return kind != Kind::edit && kind != Kind::cancel && kind != Kind::remove; }
  // Whether the action builds on a copy's content, which a copy that is out of date must not supply.
  bool uses_content() const { return kind != Kind::cancel && kind != Kind::remove && kind != Kind::reinject; }

  Kind kind = Kind::reprocess;
  // The output to which a redirect sends the copies.
  std::string to;

  // The changes of an edit. The caller has checked the target, and worked out its origin.
  std::optional<std::string> body;
  std::optional<std::string> target;
  std::string target_origin;
  // For each sender in the configuration, why its messages may not go to the target, or an empty text if they may. The
  // empty name stands for anonymous senders. The map is empty if no target was judged.
  std::map<std::string, std::string, std::less<>> target_denials;
  Properties set_properties;
  std::vector<std::string> remove_properties;

  // A copy can have been at several outputs. These two name the one to which a resend, or a reprocess from a Failed
  // Archive, goes back. If they are empty, that is the last output, or the first that failed.
  std::string output;
  std::string destination;
  // Whether retry_now leaves a delay that the sender asked for.
  bool keeps_delays = false;
  // A copy that has changed at or after this time is left alone.
  std::optional<WallTime> as_of;

  Actor actor;
};

// The copies of one message that an action is for.
struct CopySelection {
  MessageId id;
  // Without keys, the action picks among the copies that have this suffix or were made from one that has.
  std::string suffix;
  // If there are keys (see CopyTree::key), the action is for exactly those copies.
  std::vector<uint64_t> keys;
  // Unless this is empty, the action is refused if the one keyed copy, or else the copies within the suffix, have
  // another entity tag.
  std::string etag;
};

struct ActionResult {
  enum class Kind : uint8_t {
    done,
    not_found,
    wrong_state,  // There is nothing that the action applies to.
    invalid,      // The action names something that does not exist, or cannot take this message.
    unavailable,  // The disk is full, or the gateway is stopping.
    forbidden,
    changed,  // The entity tag does not match.
    partial,  // A reinject is for only a part of the message.
  };

  Kind kind = Kind::done;
  // Why the action was refused or, if it was done, anything that the operator might not expect.
  std::string reason;
  // How many copies the action changed. With keys, it can change some and be refused for others.
  uint32_t copies = 0;
  // The output and the destination of each copy that the action has left waiting to be sent.
  std::vector<std::pair<std::string, std::string>> queued;
  // The flow_key() of those copies, if they have a flow.
  std::string queued_flow;
};

}  // namespace safegate::engine
