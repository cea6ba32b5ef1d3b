#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "message/copy.h"

// A whole message as it is read back from storage, and questions about its copies. A Message is a plain value that its
// reader owns. Any thread may call the functions.
namespace safegate {

enum class MessageState : uint8_t { pending, error, finished, cancelled, discarded };
std::string_view name_of(MessageState state);
std::string_view name_of(CopyState state);
std::string_view name_of(EventType type);

// A message as it is stored: all its copies, in the order in which they were made.
struct Message {
  const Copy& root() const { return copies.front(); }
  MessageState state() const;
  // Whether the copies were stored one by one, as 0.1.0 did with an external message. Some may then be missing.
  bool is_in_parts() const { return root().identity.made != WallTime() || root().identity.key != 0; }

  // Returns the copy that best represents the message: one in the Error Queue, else a pending one, else the last. A
  // callback counts only if nothing else is unfinished. A suffix such as -2 limits the choice to that copy and those
  // made from it. Returns null if no copy has the suffix.
  const Copy* principal(std::string_view suffix = {}) const;

  std::vector<Copy> copies;
  // The state to show when all the message's copies have gone on to components that the user may not see.
  std::optional<MessageState> state_elsewhere;
};

// The endings of the suffix of a reply that does not take its message's place, of a callback, and of the event that
// tells of a webhook's last failure.
inline constexpr std::string_view kReplySuffix = "-reply";
inline constexpr std::string_view kCallbackSuffix = "-callback";
inline constexpr std::string_view kEventSuffix = "-event";

// Reports whether the suffix is that of a reply or an event, or of a copy that was made from one.
inline bool has_reply_or_event(std::string_view suffix) {
  return suffix.find(kReplySuffix) != suffix.npos || suffix.find(kEventSuffix) != suffix.npos;
}

inline bool is_callback(const Copy& copy) { return copy.suffix.ends_with(kCallbackSuffix); }
inline bool is_reply(const Copy& copy) {
  return copy.suffix.ends_with(kReplySuffix) || copy.suffix.ends_with(kEventSuffix);
}
inline bool is_unfinished(const Copy& copy) {
  return copy.state == CopyState::pending || copy.state == CopyState::error;
}
inline bool began_with(const Copy& copy, EventType type) {
  return !copy.events.empty() && copy.events.front().type == type;
}

// Reports whether the copy waits for a time that its sender asked for, rather than for a retry.
bool is_delayed(const Copy& copy, Instant now);
// Returns the copy's latest attempt if that failed at the copy's present component, and otherwise null. Attempts from
// `before` on are ignored.
const Event* last_failed_attempt(const Copy& copy, WallTime before = WallTime::max());
// Returns the status with which the copy last failed at its present component: zero if the receiver did not answer, and
// nothing if there was no failure.
std::optional<uint16_t> failure_status(const Copy& copy, WallTime before = WallTime::max());

// Reports whether the mutation that was just applied put the copy in the Error Queue. An edit leaves a copy in the
// Error Queue, and that is not a new error.
inline bool has_just_entered_error_queue(const Copy& copy) {
  return copy.state == CopyState::error && !copy.events.empty() && copy.events.back().type == EventType::error_queue;
}

// Reports whether the copy has this suffix, or was made from one that has.
bool is_within(const Copy& copy, std::string_view suffix);

}  // namespace safegate
