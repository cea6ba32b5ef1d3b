#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>

// Says whose work a message is. These are plain values that any thread may use.
namespace safegate {

// A sender's name has no space. Neither name has a control character.
inline constexpr size_t kLongestSenderName = 64, kLongestFlowName = 128;

// The limits that a message states for its flow. Zero means that it states none.
struct FlowLimits {
  bool operator==(const FlowLimits&) const = default;

  uint32_t concurrency = 0;
  // The rate limit, as the time from one attempt's start to the next's.
  std::chrono::nanoseconds spacing{};
};

// The named sender of a message, and its flow within that sender. Either name is empty if there is none.
struct Owner {
  bool operator==(const Owner&) const = default;
  bool is_anonymous() const { return sender.empty() && flow.empty(); }

  std::string sender;
  std::string flow;
};

}  // namespace safegate
