#include "bench/requests.h"

#include <fmt/core.h>

#include <iterator>

#include "bench/target.h"
#include "http/headers.h"

namespace safegate::bench {

RequestHeaders::RequestHeaders(const Workload& workload, const RestartableServer& target,
                               const RestartableServer* callbacks)
    : block_(workload.headers),
      destinations_(workload.destinations),
      dedup_keys_(workload.dedup_keys),
      idempotency_keys_(workload.protocol == Protocol::webhooks),
      order_keys_(workload.order_keys),
      flows_(workload.flows),
      signing_(workload.signing) {
  const auto unless_given = [&](std::string_view name, std::string_view value) {
    if (!http::find_header(workload.headers, name)) http::append_header(block_, name, value);
  };
  unless_given("Content-Type", "text/plain");
  if (workload.protocol == Protocol::http_safe) {
    unless_given("X-SAFE-Accept-Regex", "^2");
    unless_given("X-SAFE-Max-Retries", std::to_string(workload.retries));
    unless_given("X-SAFE-Retry-Interval", format_duration(workload.retry_interval));
    if (destinations_ == 1) unless_given("X-SAFE-Target-URI", target.origin(workload.advertise) + workload.target_path);
  }
  fixed_size_ = block_.size();
  after_host_ = fmt::format(":{}{}\r\n", target.address().port, workload.target_path);
  if (callbacks) {
    before_stamp_ =
        fmt::format("X-SAFE-Callback-URI: {}{}", callbacks->origin(workload.advertise), CallbackReceiver::kPath);
  }
}

std::string_view RequestHeaders::of(const MessageStamp& stamp, std::string_view body) {
  block_.resize(fixed_size_);
  if (destinations_ > 1) {
    const uint64_t n = stamp.number % destinations_;
    fmt::format_to(std::back_inserter(block_), "X-SAFE-Target-URI: http://127.{}.{}.{}{}", 1 + n / 250 / 250,
                   n / 250 % 250, 1 + n % 250, after_host_);
  }
  if (dedup_keys_) {
    stamp.append_to(block_.append("X-SAFE-Dedup-Key: "));
    block_ += "\r\n";
  }
  if (idempotency_keys_) {
    stamp.append_to(block_.append("idempotency-key: auto_"));
    block_ += "\r\n";
  }
  if (order_keys_ > 0)
    fmt::format_to(std::back_inserter(block_), "X-SAFE-Order-Key: {}\r\n", stamp.number % order_keys_);
  if (flows_ > 0) fmt::format_to(std::back_inserter(block_), "X-SAFE-Flow: {}\r\n", stamp.number % flows_);
  if (!before_stamp_.empty()) {
    block_ += before_stamp_;
    stamp.append_to(block_);
    block_ += "\r\n";
  }
  if (signing_) {
    http::append_signature(block_, signing_->scheme, body.substr(0, MessageStamp::kSize), wall_now(), body,
                           {signing_->keys});
  }
  return block_;
}

}  // namespace safegate::bench
