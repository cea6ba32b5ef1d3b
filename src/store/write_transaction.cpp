#include "store/write_transaction.h"

#include <algorithm>

#include "base/check.h"
#include "store/external_index.h"
#include "store/operation.h"
#include "store/pauses.h"
#include "store/records.h"
#include "store/runs.h"
#include "store/snapshot.h"
#include "store/state_label.h"

namespace safegate::store {
namespace {

using engine::CommitResult;
using engine::Mutation;

// A smaller difference between the two clocks is drift, and not worth a write of its own.
constexpr Duration kClockStep = 250ms;
constexpr uint64_t kMaxSlotsPassed = 8192;

bool met_failure(const Copy& copy) {
  return std::ranges::any_of(copy.events, [](const Event& event) {
    return event.type == EventType::attempt ? !event.succeeded
                                            : event.type == EventType::failed || event.type == EventType::error_queue;
  });
}

Duration lead_of(ClockReading moment) { return moment.instant.time_since_epoch() - moment.wall.time_since_epoch(); }

}  // namespace

WriteTransaction::WriteTransaction(Database& database, WriterState& writer_state, ClockReading now, uint64_t run)
    : database_(database), writer_state_(writer_state), records_(database.journal().records()), now_(now), run_(run) {
  txn_.see_unwritten(records_);
  if (!writer_state_.is_replica && std::exchange(writer_state_.has_bookmark, false))
    txn_.erase(Table::meta, kBookmarkKey);
}

CommitResult WriteTransaction::apply(Mutation& mutation) {
  if (mutation.health) writer_state_.health.put(txn_, *mutation.health);
  if (!mutation.moves_copies() && mutation.kind != Mutation::Kind::remove) return apply_count_or_custom(mutation);
  CopyGroup copy_group;
  uint64_t sequence = mutation.copy->handle.sequence;
  uint64_t root = 0;
  if (mutation.kind == Mutation::Kind::accept) {
    if (mutation.operation && operation_of(mutation).apply(*this, *mutation.copy) != CommitResult::stored) {
      return CommitResult::conflict;
    }
    sequence = root = writer_state_.counters.next_sequence++;
    if (!std::exchange(writer_state_.has_noted_run, true)) note_run(txn_, root, run_);
    copy_group.copies = 1;
    slots_.edit(root).root = root;
    store_content(*mutation.copy, root, run_);
    if (const auto& claim = mutation.dedup) {
      writer_state_.dedup.add(txn_, claim->key, {claim->request_digest, run_, root, now_.instant + claim->window});
    }
  } else {
    const Slot& before = slots_.get(sequence);
    const bool is_current = mutation.only_adds_children ? before.state != CopyState::deleted
                                                        : before.version == mutation.copy->handle.version;
    if (!before.exists() || !is_current) return CommitResult::conflict;
    if (now_.instant >= mutation.stale_from) return CommitResult::conflict;
    root = before.root;
    copy_group = read_copy_group(txn_, root, slots_.get(root));
    if (mutation.kind == Mutation::Kind::remove) {
      if (copy_group.pending > 0) return CommitResult::conflict;
      erase_message(root);
      return CommitResult::stored;
    }
    if (before.has(Slot::kExternal) && !mutation.only_adds_children && !mutation.gives_back) {
      if (const auto row = find_external_row(txn_, mutation.copy->id, mutation.copy->identity.key))
        mutation.copy->identity.version = row->version + 1;
    }
    count_message(root, copy_group, -1);
    if (copy_group.ended()) set_retired(root, copy_group, false);
    if (!mutation.only_adds_children) leave(sequence, copy_group);
  }

  store(mutation, root, sequence, copy_group);
  if (vacant_position_) release_vacant_position();
  if (slots_.get(root).has(Slot::kHasCopyGroup)) write_copy_group(txn_, root, copy_group);
  if (copy_group.ended()) set_retired(root, copy_group, true);
  count_message(root, copy_group, 1);
  count(mutation);
  changed_ = true;
  return CommitResult::stored;
}

CommitResult WriteTransaction::apply_count_or_custom(Mutation& mutation) {
  if (mutation.kind == Mutation::Kind::custom) return operation_of(mutation).apply(*this, *mutation.copy);
  count(mutation);
  changed_ |= mutation.counted_as != engine::CountedAs::none || !mutation.inputs.empty();
  return CommitResult::stored;
}

void WriteTransaction::add_external_copies(Mutation& mutation, const ExternalPlacement& placement) {
  uint64_t root = placement.root;
  CopyGroup copy_group;
  if (root != 0) {
    copy_group = read_copy_group(txn_, root, slots_.get(root));
    count_message(root, copy_group, -1);
  }
  copy_group.copies += 1 + mutation.children.size();
  std::map<uint64_t, uint64_t> content_owners;
  size_t index = 0;
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    const uint64_t sequence = writer_state_.counters.next_sequence++;
    if (root == 0) root = sequence;
    Slot& slot = slots_.edit(sequence);
    slot.root = root;
    slot.set(Slot::kExternal, true);
    slot.set(Slot::kCountedElsewhere, sequence == root && placement.is_counted_elsewhere);
    if (sequence != root) {
      slots_.edit(root).set(Slot::kHasCopyGroup, true);
      add_member(txn_, root, sequence);
    }
    if (const auto owner = content_owners.find(copy->identity.content_key); owner != content_owners.end()) {
      slot.content_position = owner->second;
    } else {
      copy->identity.content_key = copy->identity.key;
      content_owners[copy->identity.key] = sequence;
      // A new checksum would let damage from another store pass for the sender's bytes.
      store_content(*copy, sequence, copy->id.run, !copy->damaged);
    }
    enter(*copy, sequence, copy->id.run, copy_group, index < placement.ordinals.size() ? placement.ordinals[index] : 0);
    ++index;
  });
  if (slots_.get(root).has(Slot::kHasCopyGroup)) write_copy_group(txn_, root, copy_group);
  if (copy_group.ended()) set_retired(root, copy_group, true);
  count_message(root, copy_group, 1);
  changed_ = true;
}

uint64_t WriteTransaction::add_document(std::shared_ptr<const Content> content) {
  const uint64_t sequence = writer_state_.counters.next_sequence++;
  slots_.edit(sequence).root = sequence;
  Copy copy{.content = std::move(content), .state = CopyState::document};
  CopyGroup copy_group{.copies = 1};
  store_content(copy, sequence, run_);
  enter(copy, sequence, run_, copy_group);
  stored_.pop_back();
  changed_ = true;
  return sequence;
}

void WriteTransaction::store(Mutation& mutation, uint64_t root, uint64_t sequence, CopyGroup& copy_group) {
  const uint64_t run = mutation.kind == Mutation::Kind::accept ? run_ : mutation.copy->id.run;
  uint64_t place = copy_group.copies;
  copy_group.copies += mutation.children.size();
  if (!mutation.only_adds_children) enter(*mutation.copy, sequence, run, copy_group);
  const bool is_external = mutation.copy->is_external();
  // Siblings that share new content come one after another.
  std::pair<const Copy*, uint64_t> newest{};
  for (const auto& child : mutation.children) {
    const uint64_t own = writer_state_.counters.next_sequence++;
    Slot& slot = slots_.edit(own);
    slot.root = root;
    slot.set(Slot::kExternal, is_external);
    ExternalIdentity& identity = child->identity;
    if (is_external) identity = identity_of_child(mutation.copy->identity, identity.content_key, place++);
    if (child->handle.content_owner != 0) {
      slot.content_position = child->handle.content_owner;
    } else if (child->content == mutation.copy->content) {
      slot.content_position = slots_.get(sequence).content_owner(sequence);
      identity.content_key = mutation.copy->identity.content_key;
    } else if (newest.first != nullptr && child->content == newest.first->content) {
      slot.content_position = newest.second;
      identity.content_key = newest.first->identity.key;
    } else {
      store_content(*child, own, run);
      newest = {child.get(), own};
      identity.content_key = identity.key;
    }
    slots_.edit(root).set(Slot::kHasCopyGroup, true);
    add_member(txn_, root, own);
    enter(*child, own, run, copy_group);
  }
}

void WriteTransaction::store_content(const Copy& copy, uint64_t sequence, uint64_t run, bool is_sound) {
  bytes_.clear();
  if (is_sound) encode_content(*copy.content, run, bytes_);
  Slot& slot = slots_.edit(sequence);
  slot.set_record(RecordKind::content, append(slot.content_kind(sequence), sequence, bytes_, copy.content->body));
  writer_state_.usage.use(slot.content_record());
}

Extent WriteTransaction::append(RecordKind kind, uint64_t sequence, std::string_view head, std::string_view body) {
  return records_.append(RecordHeader::owner_of(kind, sequence), writer_state_.counters.next_stamp++, head, body);
}

void WriteTransaction::enter(Copy& copy, uint64_t sequence, uint64_t run, CopyGroup& copy_group, uint64_t ordinal) {
  Slot& slot = slots_.edit(sequence);
  writer_state_.lists.update(txn_, sequence, slot.root, copy, !slot.exists());
  slot.state = copy.state;
  slot.time = now_.instant;
  ++slot.version;
  if (copy.is_external()) {
    add_external_row(txn_, copy, sequence);
    // The copy may have failed long before it came to this store.
    if (copy.state == CopyState::error) slot.time -= std::max<Duration>(now_.wall - copy.error_time, 0s);
  }
  if (met_failure(copy)) slot.set(Slot::kTroubled, true);
  copy_group.troubled |= slot.has(Slot::kTroubled) ? 1 : 0;
  copy_group.count(slot.state, 1);
  if (slot.state == CopyState::pending) {
    slot.time = copy.queue_time();
    slot.lane = writer_state_.queue.lane_for(txn_, copy);
    // An ordered output keeps the order of every key already.
    ordinal = !copy.order_key.empty() && copy.rank == kNever ? enqueue_in_order(copy, sequence, slot, ordinal) : 0;
    if (slot.is_queued()) writer_state_.queue.add(txn_, sequence, slot, copy.held);
    ++writer_state_.counters.component(copy.component).totals.queued;
    writer_state_.counters.first_pending = std::min(writer_state_.counters.first_pending, sequence);
  }
  count_for_sender(copy.owner.sender, sequence, slot, 1);
  slot.set(Slot::kIndexed, slot.state == CopyState::error || !copy.marks.empty());
  if (slot.has(Slot::kIndexed)) index_failures(txn_, writer_state_.counters, copy, sequence, slot.root, 1);
  if (has_just_entered_error_queue(copy) && !copy.identity.is_counted_elsewhere) {
    ++writer_state_.counters.component(copy.component).totals.errors;
  }

  bytes_.clear();
  encode_label(sequence, slot, ordinal, bytes_);
  encode_state(copy, run, bytes_);
  slot.set_record(RecordKind::state, append(RecordKind::state, sequence, bytes_));
  writer_state_.usage.use(slot.state_record());
  if (slot.state == CopyState::deleted) {
    writer_state_.usage.mark_dead_bytes(slots_.get(slot.content_owner(sequence)).content_record().segment(),
                                        now_.instant);
  }
  stored_.push_back(
      {&copy,
       slot.root,
       {sequence, slot.content_owner(sequence), slot.version, copy_group.copies, slot.has(Slot::kAwaitsPredecessor)}});
}

uint64_t WriteTransaction::enqueue_in_order(const Copy& copy, uint64_t sequence, Slot& slot, uint64_t wanted) {
  uint64_t& next_stamp = writer_state_.counters.next_stamp;
  OrderPosition position(copy, wanted != 0 ? wanted : next_stamp);
  if (vacant_position_ && vacant_position_->shares_queue_with(position))
    position = *std::exchange(vacant_position_, std::nullopt);
  const std::optional<uint64_t> successor = wanted != 0 ? find_free_position(txn_, position) : std::nullopt;
  next_stamp = std::max(next_stamp, position.ordinal);
  slot.set(Slot::kHasOrderPosition, true);
  slot.set(Slot::kAwaitsPredecessor, !join_order_queue(txn_, position, sequence));
  if (slot.has(Slot::kAwaitsPredecessor)) writer_state_.queue.count_awaiting(txn_, slot.lane, 1);
  if (successor && slots_.get(*successor).is_queued()) {
    Slot& later = slots_.edit(*successor);
    writer_state_.queue.remove(txn_, *successor, later);
    writer_state_.queue.count_awaiting(txn_, later.lane, 1);
    later.set(Slot::kAwaitsPredecessor, true);
  }
  return position.ordinal;
}

void WriteTransaction::release_vacant_position() {
  const std::optional<uint64_t> first = leave_order_queue(txn_, *std::exchange(vacant_position_, std::nullopt));
  if (!first || !slots_.get(*first).has(Slot::kAwaitsPredecessor)) return;
  Slot& slot = slots_.edit(*first);
  slot.set(Slot::kAwaitsPredecessor, false);
  writer_state_.queue.release(txn_, *first, slot);
}

void WriteTransaction::leave(uint64_t sequence, CopyGroup& copy_group) {
  Slot& slot = slots_.edit(sequence);
  copy_group.count(slot.state, -1);
  if (slot.state == CopyState::pending) {
    const engine::LaneName& lane = writer_state_.queue.name_of(txn_, slot.lane);
    --writer_state_.counters.component(lane.component).totals.queued;
    count_for_sender(lane.owner.sender, sequence, slot, -1);
    if (slot.is_queued()) writer_state_.queue.remove(txn_, sequence, slot);
    if (slot.has(Slot::kAwaitsPredecessor)) writer_state_.queue.count_awaiting(txn_, slot.lane, -1);
    if (slot.has(Slot::kHasOrderPosition)) vacant_position_ = detach_position(txn_, sequence);
    slot.set(Slot::kHasOrderPosition | Slot::kAwaitsPredecessor, false);
  }
  if (slot.has(Slot::kIndexed)) unindex(sequence, slot);
  writer_state_.usage.release(slot.state_record(), now_.instant);
}

void WriteTransaction::unindex(uint64_t sequence, const Slot& slot) {
  const Copy copy = read_state(sequence);
  if (slot.state == CopyState::error) count_for_sender(copy.owner.sender, sequence, slot, -1);
  if (!copy.damaged) return index_failures(txn_, writer_state_.counters, copy, sequence, slot.root, -1);
  damaged_.roots.insert(slot.root);
  damaged_.copies.insert(sequence);
}

// This runs at most once for a commit, since it reads the whole index.
void WriteTransaction::index_damaged_anew() {
  erase_failures_of(txn_, writer_state_.counters, damaged_);
  for (const uint64_t root : damaged_.roots) {
    for (const uint64_t member : members_of(txn_, root, slots_.get(root))) {
      if (!slots_.get(member).has(Slot::kIndexed)) continue;
      const Copy copy = read_state(member);
      if (!copy.damaged) index_failures(txn_, writer_state_.counters, copy, member, root, 1);
    }
  }
}

void WriteTransaction::set_retired(uint64_t root, const CopyGroup& copy_group, bool retired) {
  for (const uint64_t member : members_of(txn_, root, slots_.get(root))) {
    Slot& slot = slots_.edit(member);
    writer_state_.counters.count_history(slot, -1);
    slot.set(Slot::kRetired, retired);
    slot.set(Slot::kTroubled, copy_group.troubled != 0);
    slot.time = now_.instant;
    writer_state_.counters.count_history(slot, 1);
  }
  if (retired) writer_state_.history.add(slots_.get(root));
}

void WriteTransaction::count(const Mutation& mutation) {
  if (mutation.kind == Mutation::Kind::accept) {
    ++writer_state_.counters.component(mutation.copy->content->arrival.input).totals.received;
    const std::string& sender = mutation.copy->owner.sender;
    if (!sender.empty()) ++writer_state_.counters.sender(sender).totals.received;
  }
  for (const std::string& input : mutation.inputs) ++writer_state_.counters.component(input).totals.received;
  if (mutation.stops_output) apply(engine::ControlChange{mutation.output, engine::ControlChange::Kind::stop});
  if (mutation.counted_as == engine::CountedAs::none) return;
  engine::ComponentTotals& totals = writer_state_.counters.component(mutation.output).totals;
  if (mutation.counted_as == engine::CountedAs::sent) {
    ++totals.sent;
    ++totals.sent_total;
  } else {
    ++totals.failed_since_reset;
    ++totals.failed_total;
  }
}

void WriteTransaction::apply(const engine::ControlChange& change) {
  if (!engine::is_component_name(change.component)) {
    const auto [key, value] =
        pause_row(change.component, {change.kind == engine::ControlChange::Kind::stop, now_.instant});
    return txn_.put(Table::meta, key, value);
  }
  ComponentRow& row = writer_state_.counters.component(change.component);
  if (change.kind == engine::ControlChange::Kind::reset_counts) {
    row.totals.sent = row.totals.errors = row.totals.failed_since_reset = 0;
  } else {
    row.stopped = change.kind == engine::ControlChange::Kind::stop;
    row.stopped_changed = now_.instant;
  }
  changed_ = true;
}

Copy WriteTransaction::read_state(uint64_t sequence) { return Snapshot(txn_).state(sequence, slots_.get(sequence)); }

void WriteTransaction::expire_error(uint64_t sequence) {
  Mutation mutation{.copy = std::make_unique<Copy>(read_state(sequence))};
  mutation.copy->state = CopyState::discarded;
  mutation.copy->events.push_back({.type = EventType::discarded,
                                   .time = now_.wall,
                                   .component = mutation.copy->component,
                                   .detail = "It was in the Error Queue for longer than error_retention."});
  apply(mutation);
  // The copy does not outlive this call, so it takes no storage handle.
  stored_.pop_back();
  ++writer_state_.counters.errors_expired;
}

void WriteTransaction::erase_message(uint64_t root) {
  const Slot root_slot = slots_.get(root);
  CopyGroup copy_group = read_copy_group(txn_, root, root_slot);
  count_message(root, copy_group, -1);
  const std::vector<uint64_t> members = members_of(txn_, root, root_slot);
  if (root_slot.has(Slot::kExternal)) erase_external_rows(txn_, read_state(root).id, members);
  for (const uint64_t member : members) {
    leave(member, copy_group);
    // The copy's successor may be another of this message's, which leave() must then find in its queue.
    if (vacant_position_) release_vacant_position();
  }
  for (const uint64_t member : members) {
    writer_state_.lists.erase(txn_, member);
    const Slot slot = std::exchange(slots_.edit(member), {});
    writer_state_.counters.count_history(slot, -1);
    if (slot.owns_content()) writer_state_.usage.release(slot.content_record(), now_.instant);
  }
  writer_state_.tombstones.add(root_slot.content_record().segment(), root);
  if (root_slot.has(Slot::kHasCopyGroup)) erase_copy_group(txn_, root, members);
  changed_ = true;
}

void WriteTransaction::move_record(uint64_t sequence, RecordKind kind, Extent to) {
  Slot& slot = slots_.edit(sequence);
  writer_state_.counters.count_history(slot, -1);
  writer_state_.usage.release(slot.record(kind), now_.instant);
  slot.set_record(kind, to);
  writer_state_.usage.use(to);
  writer_state_.counters.count_history(slot, 1);
  changed_ = true;
}

void WriteTransaction::replace_lost_record(uint64_t sequence, RecordKind kind) {
  bytes_.clear();
  if (kind == RecordKind::state) encode_label(sequence, slots_.get(sequence), 0, bytes_);
  move_record(sequence, kind, append(kind, sequence, bytes_));
}

void WriteTransaction::retire_segments(const std::vector<uint32_t>& numbers) {
  for (const uint32_t number : numbers) writer_state_.usage.erase_segment(txn_, number);
  writer_state_.tombstones.on_retired(txn_, numbers, writer_state_.usage);
  retired_.insert(retired_.end(), numbers.begin(), numbers.end());
}

void WriteTransaction::advance_first_pending() {
  Counters& counters = writer_state_.counters;
  const uint64_t from = std::exchange(counters.first_pending, counters.next_sequence);
  uint64_t passed = 0;
  scan_slots_up(txn_, from, [&](uint64_t sequence, const Slot& slot) {
    if (slot.state != CopyState::pending && ++passed < kMaxSlotsPassed) return true;
    counters.first_pending = sequence;
    return false;
  });
}

std::vector<engine::WaitingLane> WriteTransaction::commit() {
  Counters& counters = writer_state_.counters;
  const uint32_t segment = records_.segment().number;
  if (!damaged_.roots.empty()) index_damaged_anew();
  slots_.flush();
  writer_state_.queue.save(txn_);
  writer_state_.history.save(txn_, counters);
  writer_state_.tombstones.save(txn_, segment, counters, writer_state_.usage);
  writer_state_.dedup.keep_pace(txn_, now_.instant);
  writer_state_.usage.save(txn_);
  if (changed_ || txn_.changed() || abs(lead_of(now_) - lead_of(counters.saved)) > kClockStep) {
    // A rebuild finds the counts and stops in the newest segment, whichever older ones are gone, and pauses too
    // unless they are very many.
    if (records_.offset() == 0) {
      counters.touch_rows();
      writer_state_.next_pause = rewrite_pauses(txn_, writer_state_.next_pause);
      writer_state_.usage.edit(segment);
      writer_state_.usage.save(txn_);
    }
    advance_first_pending();
    counters.save(txn_, now_);
    database_.commit(txn_, retired_);
  }

  for (const StoredCopy& stored : stored_) {
    Copy& copy = *stored.copy;
    if (copy.id.sequence == 0) copy.id = {run_, txn_.store_number(), stored.root};
    copy.handle = stored.handle;
  }
  return writer_state_.queue.committed();
}

}  // namespace safegate::store
