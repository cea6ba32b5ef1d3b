#pragma once

#include <optional>
#include <string>
#include <vector>

#include "message/copy.h"

namespace safegate::engine {

// What an operator does to a message.
struct Action {
  enum class Kind : uint8_t { reprocess, reinject, redirect, edit, retry_now, cancel, remove };

  Kind kind = Kind::reprocess;
  // Of a redirect: an output.
  std::string to;

  // Of an edit. The caller has checked the target, and worked out its origin.
  std::optional<std::string> body;
  std::optional<std::string> target;
  std::string target_origin;
  Properties set_properties;
  std::vector<std::string> remove_properties;
};

// A message, or with a suffix one of its copies and those that were made from it.
struct Subject {
  MessageId id;
  std::string suffix;
};

struct ActionResult {
  enum class Kind : uint8_t {
    done,
    not_found,
    wrong_state,  // There is nothing that the action applies to.
    invalid,      // The action names something that does not exist, or cannot take this message.
    unavailable,  // The disk is full, or the gateway is stopping.
  };

  Kind kind = Kind::done;
  std::string reason;
};

}  // namespace safegate::engine
