#include "message/message_parts.h"

#include <algorithm>

namespace safegate {

MessageParts::MessageParts(const Message& message) {
  for (const Copy& copy : message.copies) by_suffix_.push_back(&copy);
  std::ranges::sort(by_suffix_, {}, &Copy::suffix);
}

Message MessageParts::within(std::string_view suffix) const {
  // A dash sorts before digits and letters, so the copies of -1 stand together, ahead of -10.
  const auto first = std::ranges::partition_point(by_suffix_, [&](const Copy* copy) { return copy->suffix < suffix; });
  std::vector<const Copy*> found(
      first, std::find_if(first, by_suffix_.end(), [&](const Copy* copy) { return !is_within(*copy, suffix); }));
  std::ranges::sort(found);
  Message part;
  for (const Copy* copy : found) part.copies.push_back(*copy);
  return part;
}

}  // namespace safegate
