#include "message/message.h"

#include <algorithm>

namespace safegate {

std::string_view name_of(MessageState state) {
  constexpr std::string_view kNames[] = {"pending", "error", "finished", "cancelled", "discarded"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name_of(CopyState state) {
  constexpr std::string_view kNames[] = {"", "pending", "error", "finished", "cancelled", "discarded", "continued"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name_of(EventType type) {
  constexpr std::string_view kNames[] = {"attempt",    "failed",      "routed",      "error_queue",
                                         "discarded",  "called_back", "reprocessed", "reinjected",
                                         "redirected", "edited",      "hurried",     "cancelled"};
  return kNames[static_cast<size_t>(type)];
}

MessageState Message::state() const {
  const auto any = [&](CopyState wanted, bool callbacks_too) {
    return std::ranges::any_of(
        copies, [&](const Copy& copy) { return copy.state == wanted && (callbacks_too || !is_callback(copy)); });
  };
  if (any(CopyState::error, true)) return MessageState::error;
  if (has_absent_copies || any(CopyState::pending, true)) return MessageState::pending;
  if (any(CopyState::cancelled, false)) return MessageState::cancelled;
  if (any(CopyState::finished, false)) return MessageState::finished;
  return MessageState::discarded;
}

const Copy* Message::principal(std::string_view suffix) const {
  const auto weight = [](const Copy& copy) {
    const int own = is_callback(copy) ? 0 : 1;
    if (copy.state == CopyState::error) return 5 + own;
    if (copy.state == CopyState::pending) return 3 + own;
    if (copy.state == CopyState::continued) return 0;
    return copy.suffix.ends_with(kReplySuffix) ? 1 : 1 + own;
  };
  const Copy* best = nullptr;
  for (const Copy& copy : copies) {
    if (is_within(copy, suffix) && (best == nullptr || weight(copy) >= weight(*best))) best = &copy;
  }
  return best;
}

bool is_within(const Copy& copy, std::string_view suffix) {
  return copy.suffix.starts_with(suffix) && (copy.suffix.size() == suffix.size() || copy.suffix[suffix.size()] == '-');
}

}  // namespace safegate
