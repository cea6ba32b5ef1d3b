#include "message/cause.h"

namespace safegate {

std::span<const std::string_view> cause_names() {
  static constexpr std::string_view kNames[] = {
      "",
      "connection.retries_exceeded",
      "transmission.sending",
      "route.no_match",
      "loop.detected",
      "target.denied",
      "store.corrupt",
      "message.expired",
      "tracking.retries_exceeded",
      "script.error",
      "tracking.response.code",
      "tracking.message.unrecognized",
      "tracking.message.duplicate",
  };
  return kNames;
}

std::string_view name_of(Cause cause) { return cause_names()[static_cast<size_t>(cause)]; }

}  // namespace safegate
