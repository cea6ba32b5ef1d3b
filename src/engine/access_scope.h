#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "message/message.h"

namespace safegate::engine {

// The components and the named senders for whose messages a user has some right. It is a plain value that any thread
// may use, and it can be serialised.
struct AccessScope {
  bool is_unlimited() const { return !components; }
  // Reports whether a sender's messages at a component are within the scope. The sender is empty for an anonymous one.
  // A chooser counts as the component whose connector it evaluates.
  bool has(std::string_view component, std::string_view sender) const;
  // Reports whether that holds for any sender.
  bool has_any_at(std::string_view component) const;

  // The names, sorted. The superuser has no list, and so also has components that the configuration has lost.
  std::optional<std::vector<std::string>> components;
  // The named senders whose messages are within the scope at the components of http-safe, sorted.
  std::vector<std::string> senders;
};

// Returns the name of the message's sender, which a copy that is damaged or deleted may lack.
const std::string& sender_of(const Message& message);

AccessScope either_of(const AccessScope& one, const AccessScope& other);

// Returns the message without anything that belongs to a component outside the scope. Copies keep their indexes: one
// that has gone on to such a component shows as continued, and one that has never been in the scope as deleted.
Message visible_part(const Message& message, const AccessScope& access);

}  // namespace safegate::engine
