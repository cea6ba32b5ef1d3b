#include "cluster/broker/queues.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <array>

#include "base/units.h"

namespace safegate::cluster {
namespace {

// RabbitMQ 4 drops a message after 20 deliveries by default, and 3.10 has no way to say "never".
constexpr int64_t kEndlessDeliveries = INT32_MAX;
constexpr int64_t kShortStreamBytes = 16 * kMiB;
constexpr std::string_view kQueueVersion = "v2.";

Duration length_of(QueueId wait) { return kShortestWait * (1 << (wait - kFirstWait)); }

std::string make_key(QueueId queue) {
  if (is_overflow_queue(queue)) {
    return fmt::format("{}.{}", is_for_the_stuck(queue) ? "stuck" : "slow",
                       (queue - kFirstOverflowQueue) % (kOverflowQueues / 2));
  }
  if (is_partition(queue)) return fmt::format("order.{}", queue - kFirstPartition);
  if (is_wait(queue)) return fmt::format("wait.{}ms", length_of(queue) / 1ms);
  constexpr const char* kFromWork[] = {"work", "due", "dead"};
  constexpr const char* kFromProbe[] = {"probe", "canary", "log", "claims", "cancellations", "progress"};
  return queue < kFirstOverflowQueue ? kFromWork[queue] : kFromProbe[queue - kProbe];
}

// Every node must get the same hash, so it has no random seed.
uint64_t shared_hash(std::string_view first, std::string_view second) {
  return XXH3_64bits_withSeed(second.data(), second.size(), XXH3_64bits(first.data(), first.size()));
}

// An anonymous sender's key must keep the partition that it had in 0.1.0.
uint64_t hash_of_key(const Copy& copy) {
  const std::string& sender = copy.owner.sender;
  return shared_hash(sender.empty() ? copy.component : copy.component + ' ' + sender, copy.order_key);
}

QueueArguments stream_arguments(QueueId stream) {
  QueueArguments arguments = {{"x-queue-type", std::string("stream")}};
  // The broker drops whole segments.
  arguments.emplace_back("x-stream-max-segment-size-bytes",
                         stream <= kClaims ? kShortStreamBytes : kShortStreamBytes / 8);
  if (stream == kClaims) arguments.emplace_back("x-max-age", std::string("25h"));
  if (stream > kClaims) arguments.emplace_back("x-max-length-bytes", kShortStreamBytes);
  return arguments;
}

std::string dead_letter_key(QueueId queue) {
  if (queue == kDead) return std::string(kDeadLogKey);
  // No queue has this key.
  if (queue >= kProbe) return "nowhere";
  return key_of(is_wait(queue) ? kDue : kDead);
}

}  // namespace

const std::string& key_of(QueueId queue) {
  static const auto kKeys = [] {
    std::array<std::string, kQueues> keys;
    for (QueueId each = 0; each < kQueues; ++each) {
      keys[each] = fmt::format("{}{}", is_stream(each) ? "" : kQueueVersion, make_key(each));
    }
    return keys;
  }();
  return kKeys[queue];
}

std::string legacy_name_in(const std::string& cluster, QueueId queue) { return cluster + '.' + make_key(queue); }

// A policy can lower any limit, but cannot change where a queue sends what it drops. It does override x-overflow,
// without which dead-lettering is at most once, and PolicyCheck looks for that.
QueueArguments arguments_of(QueueId queue, const std::string& exchange) {
  if (is_stream(queue)) return stream_arguments(queue);
  QueueArguments arguments = {
      {"x-queue-type", std::string("quorum")},
      {"x-delivery-limit", kEndlessDeliveries},
      {"x-overflow", std::string("reject-publish")},
      {"x-dead-letter-exchange", exchange},
      {"x-dead-letter-routing-key", dead_letter_key(queue)},
      {"x-dead-letter-strategy", std::string(queue < kProbe ? "at-least-once" : "at-most-once")}};
  if (queue == kCanary) arguments.emplace_back("x-max-length", int64_t{0});
  if (is_partition(queue)) arguments.emplace_back("x-single-active-consumer", true);
  if (is_wait(queue)) arguments.emplace_back("x-message-ttl", int64_t{length_of(queue) / 1ms});
  return arguments;
}

uint16_t widest_window(QueueId queue) {
  // Attempts that hang must leave room for others in the queues that all destinations share.
  return queue < kFirstOverflowQueue ? 8192 : 512;
}

QueueId queue_for(const Copy& copy, Instant now) {
  if (copy.state != CopyState::pending) return kWork;
  const bool is_at_ordered_output = copy.rank != kNever;
  const bool waits = copy.due > now + kShortestWait;
  // A delayed copy joins an ordered output's partition only when its delay ends, unless it has a key.
  if (!copy.order_key.empty() || (is_at_ordered_output && !waits)) {
    return kFirstPartition + (is_at_ordered_output ? shared_hash(copy.component, "") : hash_of_key(copy)) % kPartitions;
  }
  if (!waits) return copy.attempts == 0 ? kWork : kDue;
  QueueId wait = kFirstWait;
  while (is_wait(wait + 1) && now + length_of(wait + 1) - kShortestWait <= copy.due) ++wait;
  return wait;
}

QueueId overflow_queue_for(const Copy& copy, bool is_moving) {
  constexpr QueueId kHalf = kOverflowQueues / 2;
  return kFirstOverflowQueue + (is_moving ? 0 : kHalf) + shared_hash(copy.component, copy.destination) % kHalf;
}

}  // namespace safegate::cluster
