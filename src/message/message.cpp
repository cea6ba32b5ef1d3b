#include "message/message.h"

#include <algorithm>
#include <set>

#include "base/units.h"

namespace safegate {

std::string_view name_of(MessageState state) {
  constexpr std::string_view kNames[] = {"pending", "error", "finished", "cancelled", "discarded"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name_of(CopyState state) {
  constexpr std::string_view kNames[] = {"",          "pending",   "error",   "finished", "cancelled",
                                         "discarded", "continued", "deleted", "document"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name_of(EventType type) {
  constexpr std::string_view kNames[] = {"attempt",     "failed",      "routed",     "error_queue", "discarded",
                                         "called_back", "reprocessed", "reinjected", "redirected",  "edited",
                                         "hurried",     "cancelled",   "resent",     "deleted"};
  return kNames[static_cast<size_t>(type)];
}

MessageState Message::state() const {
  const auto any = [&](CopyState wanted, bool callbacks_too) {
    return std::ranges::any_of(
        copies, [&](const Copy& copy) { return copy.state == wanted && (callbacks_too || !is_callback(copy)); });
  };
  if (any(CopyState::error, true)) return MessageState::error;
  if (any(CopyState::pending, true)) return MessageState::pending;
  if (any(CopyState::cancelled, false)) {
    // A cancelled copy that has been sent again has a later version, which counts in its place.
    std::set<std::string_view> later;
    for (auto copy = copies.rbegin(); copy != copies.rend(); ++copy) {
      if (later.insert(copy->suffix).second && copy->state == CopyState::cancelled && !is_callback(*copy))
        return MessageState::cancelled;
    }
  }
  if (any(CopyState::finished, false)) return MessageState::finished;
  return any(CopyState::discarded, false) ? MessageState::discarded : state_elsewhere.value_or(MessageState::discarded);
}

const Copy* Message::principal(std::string_view suffix) const {
  const auto weight = [](const Copy& copy) {
    const int own = is_callback(copy) ? 0 : 1;
    if (copy.state == CopyState::error) return 5 + own;
    if (copy.state == CopyState::pending) return 3 + own;
    if (copy.state == CopyState::continued) return 0;
    return is_reply(copy) ? 1 : 1 + own;
  };
  const Copy* best = nullptr;
  for (const Copy& copy : copies) {
    if (copy.state == CopyState::deleted) continue;
    if (is_within(copy, suffix) && (best == nullptr || weight(copy) >= weight(*best))) best = &copy;
  }
  return best;
}

bool is_delayed(const Copy& copy, Instant now) {
  return copy.state == CopyState::pending && copy.due > now && copy.attempts == 0 &&
         std::ranges::count(copy.events, EventType::attempt, &Event::type) == 0;
}

const Event* last_failed_attempt(const Copy& copy, WallTime before) {
  for (auto event = copy.events.rbegin(); event != copy.events.rend(); ++event) {
    if (event->component != copy.component || event->type == EventType::reprocessed) break;
    if (event->type == EventType::attempt && event->time < before) return event->succeeded ? nullptr : &*event;
  }
  return nullptr;
}

std::optional<uint16_t> failure_status(const Copy& copy, WallTime before) {
  if (const Event* attempt = last_failed_attempt(copy, before)) return attempt->status;
  if (copy.state != CopyState::error) return std::nullopt;
  // An edit or a fan-out has left the attempt with an earlier copy, and passed on only the failure's properties.
  const auto code = std::ranges::find(copy.properties, "ResponseCode", &Property::name);
  return code == copy.properties.end() ? 0 : static_cast<uint16_t>(parse_unsigned(code->value).value_or(0));
}

bool is_within(const Copy& copy, std::string_view suffix) {
  return copy.suffix.starts_with(suffix) && (copy.suffix.size() == suffix.size() || copy.suffix[suffix.size()] == '-');
}

}  // namespace safegate
