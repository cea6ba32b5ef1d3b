#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/message_id.h"

// The ids that the API shows, and the names of the stores' lists. Any thread may call.
namespace safegate::webhooks {

inline constexpr std::string_view kApplicationPrefix = "app_", kEndpointPrefix = "ep_", kMessagePrefix = "msg_",
                                  kAttemptPrefix = "atmpt_", kTaskPrefix = "qtask_";

// Returns an id that sorts after those made before it.
std::string new_id(std::string_view prefix);

std::string random_bytes(size_t count);

// A message's id in the API has the digits of the id that operators see.
std::string public_id(const MessageId& id);
std::optional<MessageId> parse_public_id(std::string_view text);

// Two lists may have the same name, so whoever reads one checks each message.
uint64_t list_of_messages(std::string_view application);
uint64_t list_of_attempts(std::string_view endpoint);
uint64_t list_of_event_id(std::string_view application, std::string_view event_id);

// Returns a digest of a text that a caller chose, or zero for an empty one.
uint64_t digest_of_key(std::string_view text);

}  // namespace safegate::webhooks
