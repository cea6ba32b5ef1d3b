#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "base/message_id.h"
#include "base/random.h"
#include "bench/body_generator.h"
#include "bench/delivery_tracker.h"
#include "bench/histogram.h"
#include "bench/workload.h"
#include "http/headers.h"

namespace safegate::bench {

// Returns the message's id from X-SAFE-Correlation-Id, without a copy's suffix.
inline std::string_view correlation_id(std::string_view headers) {
  return http::find_header(headers, "X-SAFE-Correlation-Id").value_or("").substr(0, MessageId::kTextSize);
}

// All that is known of one stream of messages. A Traffic owns it, and its sender and receivers write here, all from the
// harness's one thread.
struct TrafficState {
  explicit TrafficState(const Workload& workload)
      : bodies(workload.sizes,
               workload.protocol == Protocol::webhooks ? BodyGenerator::Format::json : BodyGenerator::Format::letters),
        tracker(workload.callbacks) {}

  Instant sent_at(const MessageStamp& stamp) const { return opened + stamp.sent; }

  const uint32_t run = static_cast<uint32_t>(random_number());
  const Instant opened = now();
  const BodyGenerator bodies;
  DeliveryTracker tracker;

  // Each latency is measured from the time at which the message was meant to be sent.
  Histogram to_accept, to_deliver, to_call_back;
  // These two are kept only if the workload times attempts. A retry is due one interval after the target's failure.
  Histogram to_first_attempt, retry_lateness;

  Instant first_delivery{}, last_delivery{}, last_accept{};
  Instant last_progress{};  // The last sign that the gateway is working on messages that are still awaited.

  uint64_t failed_attempts = 0;              // Attempts that the target failed on purpose.
  uint64_t strays = 0;                       // Requests that belong to no message of this run.
  std::map<std::string, uint64_t> refusals;  // Unacknowledged requests, counted by reason.
};

}  // namespace safegate::bench
