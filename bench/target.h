#pragma once

#include <deque>
#include <optional>
#include <random>
#include <string>
#include <unordered_map>

#include "base/text.h"
#include "bench/restartable_server.h"
#include "bench/traffic_state.h"

namespace safegate::bench {

// Receives deliveries, checks each against its stamp, and answers as the workload says. It reads the workload's delay
// and failures anew for each request. A Traffic owns it. The loop, the workload and the traffic state must outlive it.
class Target {
 public:
  Target(net::Loop& loop, ReservedPort port, net::TlsContext::Shared tls, const Workload& workload,
         TrafficState& traffic_state);

  Status open() { return endpoint_.open(); }
  void close();
  const RestartableServer& endpoint() const { return endpoint_; }

  // Returns the most requests that one destination had unanswered at once. It is counted only while the workload has a
  // delay.
  uint64_t peak_concurrency() const { return peak_concurrency_; }

 private:
  struct DelayedResponse {
    Instant due;
    http::RequestId request_id;
    int status;
    std::string reply;
    uint64_t* waiting;
  };

  void serve(const http::Request& request, http::RequestId request_id);
  int record(const http::Request& request);
  void time_attempt(const MessageStamp& stamp, Instant time, bool fails);
  void answer_due();

  net::Loop& loop_;
  const Workload& workload_;
  TrafficState& traffic_state_;
  RestartableServer endpoint_;
  std::minstd_rand random_;
  std::deque<DelayedResponse> delayed_;
  std::unordered_map<uint64_t, Instant> retry_due_;  // By the number of the message.
  TextMap<uint64_t> waiting_by_host_;
  uint64_t peak_concurrency_ = 0;
  Timer next_answer_{[this] { answer_due(); }};
};

// Receives callbacks, at kPath followed by the message's stamp. The loop and the traffic state must outlive it.
class CallbackReceiver {
 public:
  static constexpr std::string_view kPath = "/bench/callback/";

  CallbackReceiver(net::Loop& loop, ReservedPort port, TrafficState& traffic_state);

  RestartableServer& endpoint() { return endpoint_; }

 private:
  void record(const http::Request& request);

  TrafficState& traffic_state_;
  RestartableServer endpoint_;
};

}  // namespace safegate::bench
