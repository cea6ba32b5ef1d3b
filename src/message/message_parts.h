#pragma once

#include <string_view>
#include <vector>

#include "message/message.h"

namespace safegate {

// Finds the branches of a message without a pass over all its copies for each. The message must outlive it.
class MessageParts {
 public:
  explicit MessageParts(const Message& message);

  // The copies that have this suffix or were made from one that has, as if they were a whole message.
  Message within(std::string_view suffix) const;

 private:
  std::vector<const Copy*> by_suffix_;
};

}  // namespace safegate
