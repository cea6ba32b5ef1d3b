#include "cluster/broker/queues.h"

#include <fmt/format.h>

#include "base/units.h"

namespace safegate::cluster {
namespace {

// RabbitMQ 4 drops a message after 20 deliveries by default, and 3.10 has no way to say "never".
constexpr int64_t kEndlessDeliveries = INT32_MAX;
constexpr int64_t kIndexBytes = 256 * kKiB, kDeadLetterSegmentBytes = 16 * kMiB;
constexpr int64_t kProbeMilliseconds = 10'000;

// The broker trims a stream by whole segments, and never the last.
QueueArguments stream_arguments(Queue::Kind kind) {
  QueueArguments arguments = {{"x-queue-type", std::string("stream")}};
  if (kind == Queue::Kind::index) {
    arguments.emplace_back("x-max-length-bytes", kIndexBytes);
    arguments.emplace_back("x-stream-max-segment-size-bytes", kIndexBytes / 4);
  } else if (kind == Queue::Kind::dead_letters) {
    arguments.emplace_back("x-max-age", std::string("30D"));
    arguments.emplace_back("x-stream-max-segment-size-bytes", kDeadLetterSegmentBytes);
  }
  return arguments;
}

}  // namespace

Queue work_queue(size_t number) { return {fmt::format("v2.work.{}", number), Queue::Kind::work}; }

Queue log_stream(uint64_t epoch, uint64_t generation) {
  return {fmt::format("v2.log.{}.{}", epoch, generation), Queue::Kind::log};
}

Queue snapshot_stream(uint64_t epoch, uint64_t generation) {
  return {fmt::format("v2.snapshot.{}.{}", epoch, generation), Queue::Kind::log};
}

// A policy can lower any limit, but cannot change where a queue sends what it drops. It does override x-overflow,
// without which dead-lettering is at most once, and PolicyCheck looks for that.
QueueArguments arguments_of(Queue::Kind kind, const std::string& exchange) {
  if (Queue{.kind = kind}.is_stream()) return stream_arguments(kind);
  const bool is_work = kind == Queue::Kind::work;
  // No queue has the key "nowhere".
  QueueArguments arguments = {{"x-queue-type", std::string("quorum")},
                              {"x-delivery-limit", kEndlessDeliveries},
                              {"x-overflow", std::string("reject-publish")},
                              {"x-dead-letter-exchange", exchange},
                              {"x-dead-letter-routing-key", is_work ? dead_letter_stream().key : "nowhere"},
                              {"x-dead-letter-strategy", std::string(is_work ? "at-least-once" : "at-most-once")}};
  if (is_work) arguments.emplace_back("x-queue-leader-locator", std::string("balanced"));
  if (kind == Queue::Kind::canary) arguments.emplace_back("x-max-length", int64_t{0});
  if (kind == Queue::Kind::leader) {
    arguments.emplace_back("x-single-active-consumer", true);
    arguments.emplace_back("x-message-ttl", kProbeMilliseconds);
  }
  return arguments;
}

}  // namespace safegate::cluster
