#include "store/writer.h"

#include <algorithm>
#include <thread>

#include "base/log.h"
#include "base/prefetch.h"
#include "store/codec.h"
#include "store/expiry.h"
#include "store/external_index.h"
#include "store/operation.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// A replica keeps only the first half of a dedup key as it is, and its claims name the store of their message too.
std::optional<DedupIndex::Claim> claim_of_former_replica(const Transaction& txn, const DedupIndex::Digest& key,
                                                         Instant now) {
  Cursor cursor(txn, Table::dedup);
  for (auto row = cursor.at_or_after(Key(key[0], uint64_t{0})); row && key_part(row->key) == key[0];
       row = cursor.next()) {
    if (const auto claim = from_bytes<DedupIndex::Claim>(row->value); claim.expires > now) return claim;
  }
  return std::nullopt;
}

using engine::CommitResult;
using engine::Mutation;

// What a message takes beyond its bytes: records' heads, a slot and a key.
constexpr uint64_t kMessageOverhead = 384;
constexpr int kWaitsForOtherStores = 100;
constexpr size_t kKeysReapedPerMaintenance = 8192;

uint64_t room_needed(const Mutation& mutation) {
  if (mutation.kind == Mutation::Kind::custom) return operation_of(mutation).room();
  if (mutation.kind != Mutation::Kind::accept) return 0;
  return mutation.copy->content->size() + kMessageOverhead * (1 + mutation.children.size());
}

// Returns the room that the first mutation needs together with those that it joins.
uint64_t room_needed_by_run(std::span<const Mutation> mutations) {
  uint64_t room = 0;
  for (const Mutation& mutation : mutations) {
    room += room_needed(mutation);
    if (!mutation.joins_next) break;
  }
  return room;
}

// Prefetches the next mutations into the cache. Each stage follows the pointers that the one before it fetched.
void prefetch_ahead(std::span<const Mutation> rest) {
  if (rest.size() > 3) prefetch(rest[3].copy.get());
  if (rest.size() > 2) {
    prefetch(rest[2].copy->content.get());
    prefetch(rest[2].copy->events.data());
    prefetch_bytes(rest[2].copy->destination);
  }
  if (rest.size() > 1 && rest[1].kind == Mutation::Kind::accept) rest[1].copy->content->prefetch_members();
}

}  // namespace

Writer::Writer(Database& database, SpaceAllocator& space, const Clock& clock, uint64_t run, Executor executor,
               FormerStores former)
    : database_(database),
      space_(space),
      clock_(clock),
      run_(run),
      executor_(std::move(executor)),
      former_(std::move(former)),
      writer_state_(Transaction(database)) {
  std::vector<uint32_t> unknown;
  for (const Transaction txn(database); const auto& [number, segment] : txn.segments()) {
    if (!writer_state_.usage.all().contains(number)) unknown.push_back(number);
  }
  database.remove_unknown(unknown);
  for (const Transaction txn(database); const uint32_t number : writer_state_.usage.missing(txn)) {
    log::error("store {}: the file of segment {:08x} is missing, so what was stored there is lost", database.number(),
               number);
  }
  report_usage();
}

void Writer::commit(engine::WriteBatch& batch) {
  const Instant began = clock_.read().instant;
  uint64_t wanted = 0;
  for (const Mutation& mutation : batch.mutations) wanted += room_needed(mutation);
  batch.first_parked = kNever;
  if (!batch.follows_unanswered) refused_sender_ = nullptr;
  if (batch.follows_unanswered && !was_batch_written_) {
    for (Mutation& mutation : batch.mutations) mutation.commit_result = CommitResult::full;
  } else {
    was_batch_written_ = write(batch, batch.mutations, true, claim_room(wanted)) || write_in_parts(batch);
  }
  batch.written = was_batch_written_;
  batch.woken = std::exchange(woken_, {});
  batch.took = clock_.read().instant - began;
}

void Writer::commit_together(std::span<const std::unique_ptr<engine::WriteBatch>> batches) {
  if (batches.size() == 1) return commit(*batches.front());
  engine::WriteBatch all{.follows_unanswered = batches.front()->follows_unanswered};
  for (const auto& batch : batches) {
    std::ranges::move(batch->mutations, std::back_inserter(all.mutations));
    std::ranges::copy(batch->control_changes, std::back_inserter(all.control_changes));
    std::ranges::copy(batch->parked, std::back_inserter(all.parked));
    std::ranges::copy(batch->flow_limits, std::back_inserter(all.flow_limits));
  }
  commit(all);
  auto next = all.mutations.begin();
  for (const auto& batch : batches) {
    for (Mutation& mutation : batch->mutations) mutation = std::move(*next++);
    batch->written = all.written;
    batch->took = all.took;
    batch->first_parked = all.first_parked;
  }
  batches.back()->woken = std::move(all.woken);
}

// Writes some of a batch's mutations as one transaction, in which new messages may take `room` bytes. The last part
// also has the rest of the batch.
bool Writer::write(engine::WriteBatch& batch, std::span<Mutation> mutations, bool is_last_part, uint64_t room) {
  const bool written = transact([&](WriteTransaction& write_txn, const Retention& retention) {
    for (size_t i = 0; is_last_part && i < batch.parked.size(); ++i) {
      batch.first_parked = std::min(batch.first_parked, write_txn.park(batch.parked[i].name));
    }
    for (Mutation& mutation : mutations) {
      const std::span<const Mutation> rest(&mutation, mutations.data() + mutations.size());
      prefetch_ahead(rest);
      // The first of a run of joined mutations has taken the room for all, and its result holds for all.
      if (const Mutation* before = &mutation == batch.mutations.data() ? nullptr : &mutation - 1;
          before != nullptr && before->joins_next) {
        mutation.commit_result =
            before->commit_result == CommitResult::stored ? write_txn.apply(mutation) : before->commit_result;
        continue;
      }
      // Once a message is refused for room, the same sender's later ones are refused too until it can know, so
      // that none overtakes it.
      if (refused_sender_ != nullptr && mutation.commit_listener == refused_sender_ &&
          mutation.kind == Mutation::Kind::accept && !mutation.dedup) {
        mutation.commit_result = CommitResult::full;
        continue;
      }
      if (const auto repeat = commit_result_on_repeat(write_txn, mutation)) {
        mutation.commit_result = *repeat;
        continue;
      }
      if (mutation.max_stored != 0 && !claim_quota(mutation)) {
        mutation.commit_result = CommitResult::over_quota;
        continue;
      }
      const uint64_t needed = room_needed_by_run(rest);
      mutation.commit_result =
          needed <= room || mutation.kind == Mutation::Kind::custom ? write_txn.apply(mutation) : CommitResult::full;
      if (needed > room) {
        space_.set_full(database_.number(), needed);
        refused_sender_ = mutation.commit_listener;
      } else {
        room -= needed;
      }
    }
    for (size_t i = 0; is_last_part && i < batch.control_changes.size(); ++i) write_txn.apply(batch.control_changes[i]);
    for (const auto& [lane, limits] : batch.flow_limits) writer_state_.queue.keep_limits(write_txn.txn(), lane, limits);
    return keep_within_size(write_txn, retention) || maintenance_left_;
  });
  if (!written) {
    for (Mutation& mutation : mutations) mutation.commit_result = CommitResult::full;
  }
  return written;
}

// The claim lasts until the next report of usage.
bool Writer::claim_quota(const Mutation& mutation) {
  const std::string& sender = mutation.copy->owner.sender;
  const uint64_t stored = writer_state_.counters.sender(sender).totals.stored_bytes;
  return space_.claim_for_sender(database_.number(), sender, stored + mutation.copy->content->size(),
                                 mutation.max_stored);
}

// Returns the result for an accept whose dedup key is taken, and gives its copy the first message's id. Returns nothing
// for any other mutation.
std::optional<CommitResult> Writer::commit_result_on_repeat(WriteTransaction& write_txn, Mutation& mutation) {
  if (mutation.kind != Mutation::Kind::accept || !mutation.dedup) return std::nullopt;
  const Instant now = write_txn.now().instant;
  const auto result_in = [&](const Transaction& txn) -> std::optional<CommitResult> {
    auto first = DedupIndex::find(txn, mutation.dedup->key, now);
    if (first) mutation.copy->id = {first->run, txn.store_number(), first->sequence};
    if (!first && now < former_.until && txn.store_number() == kExternalCopyStore) {
      first = claim_of_former_replica(txn, mutation.dedup->key, now);
      if (first) mutation.copy->id = unpack_place(first->run, first->sequence);
    }
    if (!first) return std::nullopt;
    return first->request_digest == mutation.dedup->request_digest ? CommitResult::duplicate : CommitResult::mismatch;
  };
  std::optional<CommitResult> result = result_in(write_txn.txn());
  for (const Database* other : former_.stores) {
    if (!result && now < former_.until && other != &database_) result = result_in(Transaction(*other));
  }
  return result;
}

// Outcomes that the disk refused together may fit a few at a time, and may free a segment for the rest. New messages
// get no room meanwhile. It stops at the first mutation that does not fit alone, so that mutations stay in order.
bool Writer::write_in_parts(engine::WriteBatch& batch) {
  const auto is_new = [](const Mutation& mutation) { return mutation.kind == Mutation::Kind::accept; };
  if (std::ranges::all_of(batch.mutations, is_new)) return false;
  std::span<Mutation> rest = batch.mutations;
  for (size_t size = rest.size() / 2; !rest.empty();) {
    if (size == 0) return false;
    size = std::min(size, rest.size());
    if (write(batch, rest.first(size), false, 0)) {
      rest = rest.subspan(size);
      size *= 2;
    } else {
      size /= 2;
    }
  }
  return (batch.control_changes.empty() && batch.parked.empty()) || write(batch, {}, true, 0);
}

// Claims disk space for new messages. History is deleted, in every store, before less than `wanted` is returned.
uint64_t Writer::claim_room(uint64_t wanted) {
  if (wanted == 0) return 0;
  const uint32_t store = database_.number();
  if (checkpointer_.is_stuck()) return 0;
  bool own_is_spent = false;
  for (int waits = 0;;) {
    const uint64_t granted = space_.claim(store, wanted);
    if (granted == wanted) return granted;
    if (!own_is_spent) {
      own_is_spent = !give_way();
    } else if (space_.others_can_give_way(store) && ++waits <= kWaitsForOtherStores) {
      std::this_thread::sleep_for(5ms);
    } else {
      return granted;
    }
  }
}

// Frees what can be freed now, and waits for the work that is otherwise done behind the commits. Returns whether it is
// worth asking for room again.
bool Writer::give_way() {
  const uint64_t before = database_.file_bytes() + database_.used_bytes();
  const bool more = maintain() || (compactor_.is_copying() && !was_refused_);
  compactor_.wait();
  if (database_.retired_segments() > 0 || !more) checkpointer_.flush();
  report_usage();
  return more || database_.file_bytes() + database_.used_bytes() < before;
}

bool Writer::maintain() {
  compactor_.reconsider();
  transact([&](WriteTransaction& write_txn, const Retention& retention) {
    bool more =
        write_txn.writer_state().dedup.reap(write_txn.txn(), write_txn.now().instant, kKeysReapedPerMaintenance) &&
        retention.squeezed;
    more |= keep_within_age(write_txn, retention);
    write_txn.flush_slots();
    // The backfill takes room, and intake waits for the maintenance of a store that is short of room.
    if (!retention.squeezed) more |= writer_state_.lists.backfill(write_txn.txn());
    return keep_within_size(write_txn, retention) || more;
  });
  return has_maintenance_left();
}

void Writer::keep_up() {
  checkpointer_.keep_up(clock_.read().instant, is_squeezed_ || was_refused_);
  // The checkpoint has the first call on the reserve, since segments are removed only after it.
  if ((was_refused_ || checkpointer_.was_refused()) && space_.release_reserve()) checkpointer_.flush();
}

void Writer::close() {
  compactor_.wait();
  // A last transaction stores any recent jump of the wall clock.
  maintain();
  checkpointer_.flush();
}

// `work` returns whether it has left maintenance. The result is false if the disk was full.
bool Writer::transact(const std::function<bool(WriteTransaction&, const Retention&)>& work) {
  const uint32_t store = database_.number();
  const Retention retention = space_.retention(store);
  is_squeezed_ = retention.squeezed;
  try {
    database_.begin_commit(retention.segment_bytes);
    WriteTransaction write_txn(database_, writer_state_, clock_.read(), run_);
    writer_state_.lists.index_properties(write_txn.txn(), retention.indexed_names(),
                                         writer_state_.counters.next_sequence);
    maintenance_left_ = work(write_txn, retention);
    maintenance_left_ |= compactor_.advance(write_txn, retention);
    for (engine::WaitingLane& lane : write_txn.commit()) woken_.push_back(std::move(lane));
    was_refused_ = false;
  } catch (const StoreError& error) {
    if (!error.is_lack_of_room()) throw;
    writer_state_.restore(Transaction(database_));
    compactor_.aborted();
    maintenance_left_ = false;
    was_refused_ = true;
  }
  if (!was_refused_) compactor_.committed(writer_state_.usage, retention, clock_.read().instant);
  keep_up();
  report_usage();
  if (was_refused_) space_.set_full(store, 0);
  return !was_refused_;
}

void Writer::report_usage() {
  for (const auto& [name, row] : writer_state_.counters.senders()) {
    space_.report_sender(database_.number(), name, row.totals.stored_bytes);
  }
  const bool can_give_way = writer_state_.counters.history_bytes() > 0 || maintenance_left_ ||
                            compactor_.is_copying() || checkpointer_.is_removing_segments();
  space_.report(database_.number(),
                {.used = database_.used_bytes(),
                 .index = database_.index().used_bytes(),
                 .map = database_.index().map_bytes(),
                 .free_in_index = database_.file_bytes() - std::min(database_.file_bytes(), database_.used_bytes()),
                 .can_give_way = can_give_way});
}

std::vector<CopyRef> Writer::plan_fetch(engine::Fetch& fetch) {
  const Transaction txn(database_);
  std::vector<CopyRef> refs;
  uint64_t bytes = 0;
  fetch.next = writer_state_.queue.fetch(txn, fetch.lane, [&](Instant time, uint64_t sequence) {
    if (time > fetch.until || refs.size() == fetch.max_copies) return false;
    const Slot slot = read_slot(txn, sequence);
    const uint64_t size =
        slot.state_size + uint64_t{(slot.owns_content() ? slot : read_slot(txn, slot.content_position)).content_size};
    if ((bytes += size) > fetch.max_bytes) {
      fetch.next_bytes = size;
      return false;
    }
    refs.push_back({sequence, slot.version});
    return true;
  });
  return refs;
}

void read_copies(const Database& database, const std::vector<CopyRef>& refs, engine::Fetch& fetch) {
  const Transaction txn(database);
  Snapshot snapshot(txn);
  std::vector<Slot> slots;
  std::vector<Extent> contents;
  for (const CopyRef& ref : refs) {
    if (slots.emplace_back(read_slot(txn, ref.sequence)).owns_content())
      contents.push_back(slots.back().content_record());
  }
  txn.read_ahead(contents);
  fetch.copies.reserve(refs.size());
  for (size_t i = 0; i < refs.size(); ++i) {
    const CopyRef& ref = refs[i];
    const Slot& slot = slots[i];
    if (slot.state != CopyState::pending || slot.version != ref.version) continue;
    fetch.copies.push_back(std::make_unique<Copy>(snapshot.copy(ref.sequence, slot, engine::ReadDepth::whole)));
  }
}

}  // namespace safegate::store
