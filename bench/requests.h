#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "bench/restartable_server.h"
#include "bench/workload.h"

namespace safegate::bench {

// Writes the header block of each message's request. A Traffic owns it.
class RequestHeaders {
 public:
  // `callbacks` is null if the workload asks for none.
  RequestHeaders(const Workload& workload, const RestartableServer& target, const RestartableServer* callbacks);

  // The result is valid until the next call.
  std::string_view of(const MessageStamp& stamp, std::string_view body);

 private:
  std::string block_;
  size_t fixed_size_ = 0;
  uint64_t destinations_;
  bool dedup_keys_;
  bool idempotency_keys_;
  uint64_t order_keys_;
  uint64_t flows_;
  std::optional<http::SigningKeys> signing_;
  std::string after_host_;
  std::string before_stamp_;
};

}  // namespace safegate::bench
