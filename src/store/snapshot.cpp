#include "store/snapshot.h"

#include <map>

#include "engine/selection.h"
#include "store/codec.h"
#include "store/copy_groups.h"
#include "store/lanes.h"
#include "store/records.h"
#include "store/runs.h"
#include "store/state_label.h"

namespace safegate::store {

Copy Snapshot::state(uint64_t sequence, const Slot& slot) {
  Copy copy;
  const auto record = txn_.record(slot.state_record(), sequence);
  const auto head = record ? record->head(txn_.keys(), unsealed_) : std::nullopt;
  const auto label = head ? decode_label(*head, sequence) : std::nullopt;
  if (!label || !decode_state(label->rest, copy)) {
    copy = {};
    copy.damaged = true;
    if (!slot.has(Slot::kExternal)) copy.id.run = run_of(txn_, slot.root);
    if (slot.state == CopyState::pending) {
      engine::LaneName lane = read_lane(txn_, slot.lane).name;
      copy.component = std::move(lane.component);
      copy.destination = std::move(lane.destination);
      copy.owner = std::move(lane.owner);
    }
  }
  if (!copy.is_external()) copy.id = {copy.id.run, txn_.store_number(), slot.root};
  copy.state = slot.state;
  const CopyGroup copy_group =
      read_copy_group(txn_, slot.root, slot.root == sequence ? slot : read_slot(txn_, slot.root));
  copy.handle = {sequence, slot.content_owner(sequence), slot.version, copy_group.copies};
  return copy;
}

void Snapshot::add_content(Copy& copy, engine::ReadDepth depth) {
  const uint64_t owner = copy.handle.content_owner;
  const Slot slot = read_slot(txn_, owner);
  auto content = std::make_shared<Content>();
  copy.content = content;
  BodyCheck expected;
  const auto record = txn_.record(slot.content_record(), owner);
  const auto head = record ? record->head(txn_.keys(), unsealed_) : std::nullopt;
  uint64_t run = 0;
  if (!head || !decode_content(*head, *content, run, expected)) {
    copy.damaged = true;
    if (!copy.events.empty()) content->arrival.time = copy.events.front().time;
    return;
  }
  copy.id.run = run;
  // Compaction leaves out a body once all the copies that share it are deleted.
  if (depth == engine::ReadDepth::without_bodies || (slot.state == CopyState::deleted && record->stored_body.empty())) {
    return;
  }
  const bool is_whole = depth != engine::ReadDepth::excerpts;
  copy.damaged |= !record->body(txn_.keys(), content->body, is_whole ? SIZE_MAX : engine::kExcerptSize) ||
                  (is_whole && check_of(content->body).checksum != expected.checksum);
}

Copy Snapshot::copy(uint64_t sequence, const Slot& slot, engine::ReadDepth depth) {
  Copy copy = state(sequence, slot);
  add_content(copy, depth);
  return copy;
}

std::optional<Message> Snapshot::message(uint64_t root, engine::ReadDepth depth) {
  const Slot root_slot = read_slot(txn_, root);
  if (!root_slot.exists() || root_slot.root != root || root_slot.is_document()) return std::nullopt;
  Message message;
  std::map<uint64_t, size_t> first_with_content;
  for (const uint64_t member : members_of(txn_, root, root_slot)) {
    Copy copy = state(member, read_slot(txn_, member));
    const auto [first, is_first] = first_with_content.try_emplace(copy.handle.content_owner, message.copies.size());
    if (is_first) {
      add_content(copy, depth);
    } else {
      const Copy& sharer = message.copies[first->second];
      copy.content = sharer.content;
      copy.id = sharer.id;
      copy.damaged |= sharer.damaged;
    }
    message.copies.push_back(std::move(copy));
  }
  return message;
}

}  // namespace safegate::store
