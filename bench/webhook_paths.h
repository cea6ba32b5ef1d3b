#pragma once

#include <fmt/compile.h>

#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "bench/workload.h"

// The names of a webhook workload's applications and endpoints, on which its sender, its target and the scenario agree.
namespace safegate::bench {

inline std::string application_uid(uint64_t application) {
  return fmt::format(FMT_COMPILE("customer-{}"), application);
}

// Returns the application's path in the gateway's API.
inline std::string application_path(const Workload& workload, uint64_t application) {
  return workload.path + "/" + application_uid(application);
}

// Returns the endpoint's path at the target.
inline std::string endpoint_path(uint64_t application, uint64_t endpoint) {
  return fmt::format(FMT_COMPILE("/bench/{}/{}"), application, endpoint);
}

inline uint64_t application_for(const Workload& workload, const MessageStamp& stamp) {
  return workload.application_of(stamp.number / workload.endpoints);
}

// Returns which endpoint of the message's application has this path, if any has.
inline std::optional<uint64_t> endpoint_at(std::string_view path, const Workload& workload, const MessageStamp& stamp) {
  const std::optional<uint64_t> endpoint = parse_unsigned(path.substr(path.rfind('/') + 1));
  if (!endpoint || *endpoint >= workload.endpoints) return std::nullopt;
  return path == endpoint_path(application_for(workload, stamp), *endpoint) ? endpoint : std::nullopt;
}

}  // namespace safegate::bench
