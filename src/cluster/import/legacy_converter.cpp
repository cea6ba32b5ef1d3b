#include "cluster/import/legacy_converter.h"

#include <algorithm>

#include "base/log.h"
#include "cluster/work/unreadable.h"
#include "engine/router.h"

namespace safegate::cluster {
namespace {

bool is_importable(const Copy& copy) {
  return copy.content && copy.id.is_external() && copy.state != CopyState{} && copy.state <= CopyState::continued;
}

// A first copy is marked as a part too, since a step that a crash repeats may have made children already.
Insert insert_of(Copy copy) {
  if (copy.identity.made == WallTime()) copy.identity.made += 1us;
  Insert insert{.reason = Insert::Reason::imported};
  insert.message.copies.push_back(std::move(copy));
  return insert;
}

DedupKey dedup_key_of(const LegacyMessage& message, ClockReading now) {
  const auto& [claim, since] = *message.claim;
  return {claim.key, claim.request_digest, message.copy.id, now.wall + (since - now.instant) + claim.window};
}

void end_as_cancelled(Copy& copy, ClockReading now) {
  const config::Graph none;
  engine::Mutation unused;
  engine::Router router(none, unused, now);
  router.note(copy, EventType::cancelled);
  router.end(copy, CopyState::cancelled);
  ++copy.identity.version;
}

}  // namespace

void LegacyConverter::convert_record(std::string_view bytes, std::vector<Entry>& entries) {
  const ClockReading now = clock_.read();
  std::optional<LegacyRecord> record = decode_legacy_record(bytes, now);
  if (!record) return log::error("cluster: an entry of a stream of 0.1.0 cannot be read, and is passed over");
  Copy& copy = record->message.copy;
  switch (record->kind) {
    case LegacyRecord::Kind::error:
      if (copy.state == CopyState::error && is_importable(copy)) entries.emplace_back(insert_of(std::move(copy)));
      break;
    case LegacyRecord::Kind::retraction:
    case LegacyRecord::Kind::removal:
      entries.emplace_back(Retract{CopyVersion::of(copy), record->kind == LegacyRecord::Kind::removal});
      break;
    case LegacyRecord::Kind::change:
      // A node that has counts from 0.1.0 has reset them at the time.
      if (record->change != engine::ControlChange::Kind::reset_counts)
        entries.emplace_back(Control{record->component, record->change});
      break;
    case LegacyRecord::Kind::claim:
      if (!record->message.claim) break;
      if (const DedupKey key = dedup_key_of(record->message, now); key.expires > now.wall) entries.emplace_back(key);
      break;
    case LegacyRecord::Kind::cancellation:
      cancellations_.insert({copy.id, {copy.suffix, record->time}});
      break;
    case LegacyRecord::Kind::progress:
      progress_[record->partition] = std::move(record->message);
      break;
    case LegacyRecord::Kind::mark:
      break;
  }
}

void LegacyConverter::convert_message(std::string bytes, bool is_from_partition, std::vector<Entry>& entries) const {
  const ClockReading now = clock_.read();
  std::optional<LegacyMessage> message = decode_legacy_message(bytes, now);
  if (!message || !is_importable(message->copy)) {
    entries.emplace_back(Insert{message_of_unreadable_bytes(std::move(bytes), now)});
    return;
  }
  if (is_from_partition) add_progress(*message);
  Copy& copy = message->copy;
  if (copy.state == CopyState::pending && is_cancelled(*message)) end_as_cancelled(copy, now);
  // The order of a partition counts, and not the clocks of the nodes that drew its copies' ranks.
  copy.has_new_rank = is_from_partition;
  std::optional<PendingClaim> claim;
  if (message->claim) claim = {dedup_key_of(*message, now), message->claim->claim.window, message->is_whole};
  std::get<Insert>(entries.emplace_back(insert_of(std::move(copy)))).claim = claim;
}

void LegacyConverter::add_progress(LegacyMessage& message) const {
  for (const auto& [partition, latest] : progress_) {
    if (latest.copy.id != message.copy.id || latest.copy.identity.key != message.copy.identity.key ||
        latest.copy.identity.version <= message.copy.identity.version) {
      continue;
    }
    std::shared_ptr<const Content> content = std::move(message.copy.content);
    message = latest;
    message.copy.content = std::move(content);
  }
}

bool LegacyConverter::is_cancelled(const LegacyMessage& message) const {
  const auto [first, last] = cancellations_.equal_range(message.copy.id);
  return std::any_of(first, last, [&](const auto& each) {
    return is_within(message.copy, each.second.suffix) && each.second.time >= message.revived;
  });
}

void LegacyConverter::clear() {
  cancellations_.clear();
  progress_.clear();
}

}  // namespace safegate::cluster
