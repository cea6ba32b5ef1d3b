#include "message/copy_tree.h"

#include <algorithm>
#include <unordered_map>

namespace safegate {
namespace {

bool is_operators(EventType type) { return type >= EventType::reprocessed; }

// The parts of a fan-out or a split are numbered, and every other suffix ends in a word.
bool is_part(std::string_view suffix) {
  return std::isdigit(static_cast<unsigned char>(suffix[suffix.rfind('-') + 1])) != 0;
}

std::optional<WallTime> last_change(const Copy& copy) {
  for (auto event = copy.events.rbegin(); event != copy.events.rend(); ++event) {
    if (event->type != EventType::attempt || event->succeeded) return event->time;
  }
  return std::nullopt;
}

}  // namespace

CopyTree::CopyTree(const Message& message) : message_(message), nodes_(message.copies.size()) {
  std::unordered_map<std::string_view, size_t> latest;
  const auto latest_with = [&](std::string_view suffix) {
    const auto found = latest.find(suffix);
    return found == latest.end() ? kNone : found->second;
  };
  for (size_t i = 0; i < size(); ++i) {
    const Copy& copy = (*this)[i];
    const std::string_view suffix = copy.suffix;
    Node& node = nodes_[i];
    const size_t same = latest_with(suffix);
    const size_t whole = suffix.empty() ? kNone : latest_with(suffix.substr(0, suffix.rfind('-')));
    const bool by_operator = !copy.events.empty() && is_operators(copy.events.front().type);
    const bool is_version = same != kNone && (whole == kNone || same > whole || (by_operator && same >= reinjected_));
    node.origin = is_version ? same : whole;
    node.shares_history = is_version || (whole != kNone && is_part(suffix));
    if (is_version && copy.state != CopyState::deleted) nodes_[same].has_later_version = true;
    if (began_with(copy, EventType::reinjected)) reinjected_ = i;
    node.changed_at =
        last_change(copy).value_or(node.origin == kNone ? copy.content->arrival.time : changed_at(node.origin));
    if (i + 1 < size()) latest[suffix] = i;
  }
}

size_t CopyTree::earlier_version(size_t index) const {
  const size_t before = origin(index);
  return before != kNone && (*this)[before].suffix == (*this)[index].suffix ? before : kNone;
}

bool CopyTree::is_current(size_t index) const {
  const Copy& copy = (*this)[index];
  return is_unfinished(copy) || (copy.state != CopyState::deleted && !nodes_[index].has_later_version);
}

bool CopyTree::is_report(size_t index) const {
  const Copy& copy = (*this)[index];
  return !is_unfinished(copy) && (is_callback(copy) || (is_reply(copy) && copy.events.empty()));
}

uint64_t CopyTree::key(size_t index) const {
  return (*this)[index].is_external() ? (*this)[index].identity.key : index;
}

}  // namespace safegate
