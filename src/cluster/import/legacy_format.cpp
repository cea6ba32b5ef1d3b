#include "cluster/import/legacy_format.h"

#include <fmt/format.h>

#include "cluster/wire_format.h"

namespace safegate::cluster {

void fields(auto& io, LegacyClaim& timed) {
  io(timed.claim.key[0], timed.claim.key[1], timed.claim.request_digest, timed.claim.window, timed.since);
}

void fields(auto& io, LegacyMessage& message) {
  uint32_t estimated_copies = 1, estimated_generation = 1;
  std::optional<WallTime> output_missed;
  io(message.copy, estimated_copies, estimated_generation, message.revived, message.claim, message.is_whole,
     output_missed);
}

void fields(auto& io, LegacyRecord& record) {
  io(record.kind, record.writer, record.number, record.component, record.time, record.partition);
  io.choice(record.change, up_to(engine::ControlChange::Kind::reset_counts));
  io(record.message);
}

namespace {

constexpr int kLegacyPartitions = 16, kLegacyWaits = 15, kShortestLegacyWaitMs = 250, kLegacyBacklogsOfAKind = 8;

}  // namespace

std::vector<Queue> legacy_partitions() {
  std::vector<Queue> queues;
  for (int i = 0; i < kLegacyPartitions; ++i) queues.push_back({fmt::format("order.{}", i)});
  return queues;
}

std::vector<Queue> legacy_unordered_queues() {
  std::vector<Queue> queues{{"due"}, legacy_work_queue()};
  for (int i = 0; i < kLegacyWaits; ++i) queues.push_back({fmt::format("wait.{}ms", kShortestLegacyWaitMs << i)});
  for (const char* kind : {"slow", "stuck"}) {
    for (int i = 0; i < kLegacyBacklogsOfAKind; ++i) queues.push_back({fmt::format("{}.{}", kind, i)});
  }
  return queues;
}

std::vector<Queue> legacy_state_streams() { return {{"log", Queue::Kind::log}, {"claims", Queue::Kind::log}}; }

std::vector<Queue> legacy_correction_streams() {
  return {{"cancellations", Queue::Kind::log}, {"progress", Queue::Kind::log}};
}

std::optional<LegacyMessage> decode_legacy_message(std::string_view bytes, ClockReading now) {
  return decode<LegacyMessage>(bytes, now);
}

std::optional<LegacyRecord> decode_legacy_record(std::string_view bytes, ClockReading now) {
  return decode<LegacyRecord>(bytes, now);
}

std::string encode_legacy_mark(uint64_t writer, uint64_t number, ClockReading now) {
  return encode(LegacyRecord{.writer = writer, .number = number}, now);
}

}  // namespace safegate::cluster
