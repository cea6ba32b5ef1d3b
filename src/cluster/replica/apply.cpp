#include "cluster/replica/apply.h"

#include <xxhash.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "store/expiry.h"
#include "store/external_index.h"
#include "store/pauses.h"

namespace safegate::cluster {
namespace {

using engine::CommitResult;
using engine::Mutation;
using store::Slot;

// An Insert claims the state of its message for this long. So one that comes twice, from a node that died before it
// acknowledged or from two operators at once, is stored once even if the message has ended in between.
constexpr Duration kInsertClaimWindow = 1min;
// A removal is remembered for this long, so that a node which has been away erases the message from its history.
constexpr Duration kRemovalWindow = 7 * 24h;
constexpr uint64_t kRemovalMark = 0x72656d6f76616c21;
// So is a change to a message that had ended, which may have erased a body. This mark is the upper half of its digest,
// and the lower half is from the message's versions before the change.
constexpr uint64_t kRevivalMark = 0x72657669;
// A node with the disk of 0.1.0 may join this long after the import, and still brings back nothing from its Error
// Queue.
constexpr Duration kImportWindow = 365 * 24h;
constexpr uint64_t kOrdinalsPerMicrosecond = 1024, kOrdinalsPerRecord = 16'384;

store::DedupIndex::Digest claim_on(const MessageId& id, uint64_t first_key, uint64_t state) {
  const uint64_t parts[] = {id.run, store::pack_place(id), first_key, state};
  const XXH128_hash_t digest = XXH3_128bits(parts, sizeof parts);
  return {digest.high64, digest.low64};
}

uint32_t versions_of(const Message& message) {
  uint32_t versions = 0;
  for (const Copy& copy : message.copies) versions += copy.identity.version + 1;
  return versions;
}

// A claim holds only in its epoch, or it would keep the next from taking the very message that made it.
store::DedupIndex::Digest claim_of(const Insert& insert, uint64_t epoch) {
  const Copy& root = insert.message.root();
  const uint64_t state = insert.reason == Insert::Reason::handed_over ? 0 : versions_of(insert.message);
  return claim_on(root.id, root.identity.key, (epoch << 32) + state);
}

store::DedupIndex::Digest revival_of(const MessageId& id, uint64_t digest) { return claim_on(id, 0, digest); }

store::DedupIndex::Digest removal_of(const MessageId& id) { return claim_on(id, 0, kRemovalMark); }

store::DedupIndex::Digest import_of(const CopyVersion& copy) {
  return claim_on(copy.id, copy.key, kImportMark + copy.version);
}

store::DedupIndex::Digest imported_removal_of(const MessageId& id) { return claim_on(id, 0, ~kImportMark); }

// The time of each node's latest record is kept as a dedup key is, so that snapshots have it.
constexpr Duration kLastWriteWindow = 30 * 24h;

store::DedupIndex::Digest last_write_key(const std::string& node) {
  const XXH128_hash_t digest = XXH3_128bits(node.data(), node.size());
  return {digest.high64, digest.low64};
}

WallTime last_write_of(const store::Transaction& txn, const Bookmark& bookmark, const std::string& node) {
  const auto row =
      store::DedupIndex::find(txn, bookmark.scoped(last_write_key(node)), bookmark.instant_of(bookmark.log_time));
  return WallTime(Duration(row ? static_cast<int64_t>(row->request_digest) : 0));
}

// Applies one record. Each function returns its entry's result.
class RecordApplier {
 public:
  RecordApplier(store::WriteTransaction& write_txn, const store::Retention& retention, AppliedRecord& applied)
      : write_txn_(write_txn),
        txn_(write_txn.txn()),
        retention_(retention),
        applied_(applied),
        effects_(applied.effects = {}),
        bookmark_(Bookmark::read(txn_)) {}

  void run() {
    bookmark_.position = applied_.after;
    bookmark_.log_time = std::max(bookmark_.log_time, applied_.record.time);
    dedup().horizon = bookmark_.instant_of(bookmark_.log_time);
    advance_ordinals();
    for (const Entry& entry : applied_.record.entries) {
      effects_.mutations.emplace_back();
      EntryResult& result = effects_.results.emplace_back();
      result.result = std::visit([this](const auto& each) { return this->apply(each); }, entry);
      const auto* accept = std::get_if<Accept>(&entry);
      result_of_run_ = accept != nullptr && accept->joins_next ? result.result : CommitResult::stored;
    }
    note_writer();
    bookmark_.write(txn_);
  }

 private:
  store::DedupIndex& dedup() { return write_txn_.writer_state().dedup; }

  std::optional<store::DedupIndex::Claim> holder_of(const store::DedupIndex::Digest& key) {
    return store::DedupIndex::find(txn_, bookmark_.scoped(key), dedup().horizon);
  }

  void claim(const store::DedupIndex::Digest& key, uint64_t digest, const MessageId& id, WallTime expires) {
    dedup().add(txn_, bookmark_.scoped(key), {digest, id.run, store::pack_place(id), bookmark_.instant_of(expires)});
  }

  // Only what is pending or failed is the same on every node.
  bool is_replicated(uint64_t sequence) {
    const Slot& slot = write_txn_.slot(sequence);
    return slot.exists() && slot.root >= bookmark_.replicated_from && !slot.has(Slot::kRetired);
  }

  // Returns zero if the message is not replicated.
  uint64_t replicated_root(const std::vector<store::ExternalRow>& rows) {
    const auto row = std::ranges::find_if(rows, [this](const auto& each) { return is_replicated(each.sequence); });
    return row == rows.end() ? 0 : write_txn_.slot(row->sequence).root;
  }

  void erase_group_of(const MessageId& id, const store::ExternalRow& row) {
    if (const Slot& slot = write_txn_.slot(row.sequence); slot.exists()) write_txn_.erase_message(slot.root);
    // A message whose first record is damaged leaves its rows behind.
    if (store::find_external_row(txn_, id, row.key)) store::erase_external_rows(txn_, id, {&row.sequence, 1});
  }

  void supersede_original(const MessageId& id) {
    if (id.is_external()) return;
    id.store == store::kExternalCopyStore ? erase_original(write_txn_, id) : effects_.superseded.push_back(id);
  }

  // The records of a snapshot name no node.
  void note_writer() {
    const Record& record = applied_.record;
    if (record.node.empty()) return;
    const WallTime latest = std::max(record.time, last_write_of(txn_, bookmark_, record.node));
    claim(last_write_key(record.node), store::micros_of(latest), {}, bookmark_.log_time + kLastWriteWindow);
    if (applied_.is_counted) bookmark_.last_own_write = std::max(bookmark_.last_own_write, latest);
  }

  // A store takes the ordinals of its order queues from its stamps. An offer brings one node's ordinals to all others,
  // so each makes its stamps follow the log's time. An offered message then goes ahead of those that came after it.
  void advance_ordinals() {
    bookmark_.first_ordinal = std::max(bookmark_.first_ordinal + kOrdinalsPerRecord,
                                       store::micros_of(bookmark_.log_time) * kOrdinalsPerMicrosecond);
    uint64_t& next_stamp = write_txn_.writer_state().counters.next_stamp;
    next_stamp = std::max(next_stamp, bookmark_.first_ordinal);
  }

  // Nodes' clocks differ, so a rank that one has drawn is moved behind all that the log had before it.
  void place_in_order(Copy& copy) {
    const bool is_delayed = copy.order_key.empty() && copy.attempts == 0 && copy.due > applied_.record.instant;
    if (copy.state != CopyState::pending || copy.rank == kNever || is_delayed) return;
    if (copy.has_new_rank) copy.rank = std::max(copy.rank, bookmark_.last_rank + 1us);
    bookmark_.last_rank = std::max(bookmark_.last_rank, copy.rank);
  }

  // Starts the present entry's mutation, or adds a child to it.
  Copy& add_to_mutation(const Copy& copy, bool is_counted) {
    Mutation& mutation = effects_.mutations.back();
    Copy& added = *((mutation.copy ? mutation.children.emplace_back() : mutation.copy) = std::make_unique<Copy>(copy));
    added.identity.is_counted_elsewhere = !is_counted;
    added.handle = {};
    return added;
  }

  // Stores those of the message's copies that are not replicated yet, in place of any that this node has of its own.
  bool store_copies(const Message& message, std::span<const uint64_t> ordinals, bool is_new) {
    const MessageId& id = message.root().id;
    const std::vector<store::ExternalRow> rows = store::external_rows_of(txn_, id);
    const uint64_t root = replicated_root(rows);
    if (root != 0 && !message.is_in_parts()) return false;
    std::vector<uint64_t> own_ordinals;
    for (size_t i = 0; i < message.copies.size(); ++i) {
      const Copy& copy = message.copies[i];
      const auto row = rows.empty() ? std::nullopt : store::find_external_row(txn_, id, copy.identity.key);
      if (row && is_replicated(row->sequence)) continue;
      if (row) erase_group_of(id, *row);
      place_in_order(add_to_mutation(copy, is_new && applied_.is_counted));
      own_ordinals.push_back(i < ordinals.size() ? ordinals[i] : 0);
    }
    Mutation& mutation = effects_.mutations.back();
    if (!mutation.copy) return false;
    mutation.kind = Mutation::Kind::accept;
    supersede_original(id);
    write_txn_.add_external_copies(mutation, {root, !applied_.is_counted, own_ordinals});
    // The next leader may read an older message of the flow first.
    mutation.each_copy([this](const std::unique_ptr<Copy>& copy) {
      if (copy->state != CopyState::pending || copy->owner.flow.empty() || copy->flow_limits == FlowLimits()) return;
      write_txn_.writer_state().queue.keep_limits(txn_, engine::LaneName::of(*copy),
                                                  {copy->flow_limits, copy->content->arrival.time});
    });
    return true;
  }

  CommitResult apply(const Accept& accept) {
    if (result_of_run_ != CommitResult::stored) return result_of_run_;
    if (const auto first = accept.dedup ? holder_of(accept.dedup->key) : std::nullopt) {
      effects_.results.back().holder = store::unpack_place(first->run, first->sequence);
      return first->request_digest == accept.dedup->request_digest ? CommitResult::duplicate : CommitResult::mismatch;
    }
    if (accept.refusal != CommitResult::stored) return accept.refusal;
    if (accept.document && apply(*accept.document) != CommitResult::stored) return CommitResult::conflict;
    // If the message is there, it has come through a work queue as well.
    if (!store_copies(accept.message, {}, true)) return CommitResult::stored;
    const Copy& root = accept.message.root();
    if (accept.dedup)
      claim(accept.dedup->key, accept.dedup->request_digest, root.id, bookmark_.log_time + accept.dedup->window);
    if (!applied_.is_counted) return CommitResult::stored;
    store::Counters& counters = write_txn_.writer_state().counters;
    ++counters.component(root.content->arrival.input).totals.received;
    if (!root.owner.sender.empty()) ++counters.sender(root.owner.sender).totals.received;
    for (const std::string& input : accept.inputs) ++counters.component(input).totals.received;
    return CommitResult::stored;
  }

  // Erases these copies, unless their message is pending. A store erases only whole groups, so the replicated copies
  // that have gone with them are returned, to be stored again.
  Message erase_copies(const MessageId& id, const std::function<bool(const store::ExternalRow&)>& is_meant) {
    std::map<uint64_t, std::set<uint64_t>> meant_by_root;
    for (const store::ExternalRow& row : store::external_rows_of(txn_, id)) {
      if (const Slot& slot = write_txn_.slot(row.sequence); slot.exists() && is_meant(row))
        meant_by_root[slot.root].insert(row.sequence);
    }
    Message rest;
    for (const auto& [root, meant] : meant_by_root) {
      const store::CopyGroup group = store::read_copy_group(txn_, root, write_txn_.slot(root));
      const bool has_others = group.copies > meant.size();
      if (group.pending > 0 || (has_others && !is_replicated(root))) continue;
      write_txn_.flush_slots();
      if (has_others) {
        Message whole = store::read_external_message(txn_, id, engine::ReadDepth::whole).value_or(Message());
        for (Copy& copy : whole.copies) {
          if (write_txn_.slot(copy.handle.sequence).root == root && !meant.contains(copy.handle.sequence))
            rest.copies.push_back(std::move(copy));
        }
      }
      write_txn_.erase_message(root);
    }
    return rest;
  }

  CommitResult apply(const Retract& retract) {
    const CopyVersion& copy = retract.copy;
    const Message rest = erase_copies(copy.id, [&](const store::ExternalRow& row) {
      return retract.is_for_all_copies || (row.key == copy.key && row.version <= copy.version);
    });
    if (!rest.copies.empty()) store_copies(rest, {}, false);
    claim(retract.is_for_all_copies ? imported_removal_of(copy.id) : import_of(copy), kImportMark, copy.id,
          bookmark_.log_time + kImportWindow);
    return CommitResult::stored;
  }

  // Only a claim from about the same time can have beaten the message's own unseen. Dropping the message for any other
  // would lose it, while a mistake the other way only repeats it.
  bool loses(const PendingClaim& pending) {
    const DedupKey& own = pending.key;
    if (own.expires <= bookmark_.log_time) return false;
    const auto first = holder_of(own.key);
    if (!first && pending.may_take_key) apply(own);
    return first && store::unpack_place(first->run, first->sequence) != own.id &&
           abs(bookmark_.time_of(first->expires) - own.expires) < pending.window / 2;
  }

  CommitResult apply_import(const Insert& insert) {
    const Copy& copy = insert.message.root();
    const CopyVersion version = CopyVersion::of(copy);
    if (holder_of(import_of(version)) || holder_of(removal_of(copy.id))) return CommitResult::conflict;
    if (insert.claim && loses(*insert.claim)) return CommitResult::duplicate;
    claim(import_of(version), kImportMark, copy.id,
          bookmark_.log_time + (copy.state == CopyState::error ? kImportWindow : kInsertClaimWindow));
    Message message = erase_copies(copy.id, [&](const store::ExternalRow& row) {
      return row.key == version.key && row.version < version.version;
    });
    message.copies.push_back(copy);
    return store_copies(message, {}, false) ? CommitResult::stored : CommitResult::conflict;
  }

  // A node of 0.1.0 has each entry of the Error Queue as a message of its own, as it was when the node stopped.
  bool is_settled_by_import(const Message& offered) {
    return offered.copies.size() == 1 && offered.root().state == CopyState::error &&
           (holder_of(import_of(CopyVersion::of(offered.root()))) || holder_of(imported_removal_of(offered.root().id)));
  }

  CommitResult apply(const Insert& insert) {
    if (insert.reason == Insert::Reason::imported) return apply_import(insert);
    if (insert.reason == Insert::Reason::offered && is_settled_by_import(insert.message)) return CommitResult::conflict;
    const MessageId& id = insert.message.root().id;
    const bool claims = insert.reason != Insert::Reason::restored;
    const store::DedupIndex::Digest state = claim_of(insert, bookmark_.position.epoch);
    if (claims && (holder_of(state) || holder_of(removal_of(id)))) return CommitResult::conflict;
    if (!store_copies(insert.message, insert.ordinals, insert.reason == Insert::Reason::handed_over))
      return CommitResult::conflict;
    for (const HealthChange& change : insert.health) change.write(write_txn_);
    if (claims) claim(state, 0, id, bookmark_.log_time + kInsertClaimWindow);
    const Mutation& stored = effects_.mutations.back();
    if (insert.reason != Insert::Reason::revived) return CommitResult::stored;
    const uint64_t digest = kRevivalMark << 32 | versions_of(insert.message);
    if (!holder_of(revival_of(id, digest)))
      claim(revival_of(id, digest), digest, id, bookmark_.log_time + kRemovalWindow);
    revived_.insert(CopyVersion{id, stored.copy->identity.key});
    for (const auto& child : stored.children) revived_.insert(CopyVersion{id, child->identity.key});
    return CommitResult::stored;
  }

  // Returns the row of a copy that every node has, which a record's own Insert has seen to if it has ended.
  std::optional<store::ExternalRow> shared_row(const MessageId& id, uint64_t key) {
    const std::optional<store::ExternalRow> row = store::find_external_row(txn_, id, key);
    return row && (is_replicated(row->sequence) || revived_.contains({id, key})) ? row : std::nullopt;
  }

  CommitResult apply(const Advance& advance) {
    const Copy& changed = advance.copies.root();
    const std::optional<store::ExternalRow> row = shared_row(changed.id, changed.identity.key);
    if (!row || (!advance.only_adds_children && row->version != changed.identity.version) ||
        applied_.record.instant >= advance.stale_from) {
      return CommitResult::conflict;
    }
    const Slot before = write_txn_.slot(row->sequence);
    for (const Copy& each : advance.copies.copies) {
      Copy& copy = add_to_mutation(each, applied_.is_counted);
      if (&each == &changed) {
        copy.handle = {.sequence = row->sequence, .version = before.version};
      } else if (!copy.content) {
        const std::optional<store::ExternalRow> owner = shared_row(changed.id, copy.identity.content_key);
        if (!owner) return refuse_mutation();
        copy.handle.content_owner = write_txn_.slot(owner->sequence).content_owner(owner->sequence);
      }
      // A rank that stays is this node's own, since it would not come out quite the same on its way here.
      if (copy.rank != kNever && !copy.has_new_rank && before.state == CopyState::pending) copy.rank = before.time;
      if (copy.has_new_rank) place_in_order(copy);
    }
    Mutation& mutation = effects_.mutations.back();
    mutation.output = advance.output;
    mutation.stops_output = advance.stops_output;
    mutation.only_adds_children = advance.only_adds_children;
    mutation.by_operator = !advance.was_leased && !advance.only_adds_children;
    if (advance.answer) mutation.answer = std::make_unique<engine::Answer>(*advance.answer);
    if (applied_.is_counted)
      std::tie(mutation.counted_as, mutation.inputs) = std::tie(advance.counted_as, advance.inputs);
    if (write_txn_.apply(mutation) != CommitResult::stored) return refuse_mutation();
    if (advance.stops_output) effects_.controls.push_back({advance.output, engine::ControlChange::Kind::stop});
    // The record's next entries may change other copies of the message, though it has ended now.
    if (write_txn_.slot(row->sequence).has(Slot::kRetired) && has_more_for(changed.id)) {
      for (const store::ExternalRow& each : store::external_rows_of(txn_, changed.id)) {
        if (write_txn_.slot(each.sequence).root == before.root) revived_.insert({changed.id, each.key});
      }
    }
    return CommitResult::stored;
  }

  bool has_more_for(const MessageId& id) const {
    const size_t next = effects_.results.size();
    const auto* advance =
        next < applied_.record.entries.size() ? std::get_if<Advance>(&applied_.record.entries[next]) : nullptr;
    return advance != nullptr && advance->copies.root().id == id;
  }

  CommitResult refuse_mutation() {
    effects_.mutations.back() = {};
    return CommitResult::conflict;
  }

  void erase_everywhere(const MessageId& id) {
    for (const store::ExternalRow& row : store::external_rows_of(txn_, id)) erase_group_of(id, row);
    supersede_original(id);
  }

  CommitResult apply(const Remove& remove) {
    const MessageId& id = remove.root.id;
    if (const uint64_t root = replicated_root(store::external_rows_of(txn_, id)); root != 0) {
      const std::optional<store::ExternalRow> row = shared_row(id, remove.root.key);
      if (store::read_copy_group(txn_, root, write_txn_.slot(root)).pending > 0 ||
          (row && row->version != remove.root.version)) {
        return CommitResult::conflict;
      }
    }
    if (holder_of(removal_of(id))) return CommitResult::conflict;
    erase_everywhere(id);
    claim(removal_of(id), kRemovalMark, id, bookmark_.log_time + kRemovalWindow);
    return CommitResult::stored;
  }

  CommitResult apply(const Expire& expire) {
    const std::optional<store::ExternalRow> row = store::find_external_row(txn_, expire.copy.id, expire.copy.key);
    if (!row || !is_replicated(row->sequence) || row->version != expire.copy.version) return CommitResult::conflict;
    write_txn_.flush_slots();
    store::expire_error(write_txn_, retention_.lockers.get(), row->sequence);
    return CommitResult::stored;
  }

  CommitResult apply(const Control& control) {
    write_txn_.apply(effects_.controls.emplace_back(engine::ControlChange{control.name, control.kind}));
    return CommitResult::stored;
  }

  // A node that has yet to offer what it had keeps its own stops as well.
  CommitResult apply(const Stops& stops) {
    const std::set<std::string> wanted(stops.names.begin(), stops.names.end());
    for (const std::string& name : stopped_in(txn_, write_txn_.writer_state().counters)) {
      if (bookmark_.offer_below == 0 && !wanted.contains(name))
        apply(Control{name, engine::ControlChange::Kind::start});
    }
    for (const std::string& name : wanted) apply(Control{name, engine::ControlChange::Kind::stop});
    return CommitResult::stored;
  }

  CommitResult apply(const CloseBreakers& close) {
    std::ranges::copy(close.flows, std::back_inserter(effects_.flows_to_close));
    return CommitResult::stored;
  }

  // Whether the key tells of a change that this node has missed, to a message that it has in its history.
  bool outdates_history(const DedupKey& key) {
    const bool is_revival = key.request_digest >> 32 == kRevivalMark;
    if (!is_revival && key.request_digest != kRemovalMark) return false;
    const std::vector<store::ExternalRow> rows = store::external_rows_of(txn_, key.id);
    uint32_t versions = 0;
    for (const store::ExternalRow& row : rows) versions += row.version + 1;
    const bool is_later_change =
        bookmark_.scoped(key.key) == bookmark_.scoped(revival_of(key.id, key.request_digest)) &&
        versions <= (key.request_digest & UINT32_MAX);
    return (!is_revival || is_later_change) && replicated_root(rows) == 0;
  }

  CommitResult apply(const DedupKey& key) {
    if (key.expires <= bookmark_.log_time || holder_of(key.key)) return CommitResult::conflict;
    if (outdates_history(key)) erase_everywhere(key.id);
    claim(key.key, key.request_digest, key.id, key.expires);
    return CommitResult::stored;
  }

  CommitResult apply(const DocumentWrite& write) {
    write_txn_.flush_slots();
    const auto is_shared = [&](const std::optional<store::Document>& each) {
      return each && each->version >= bookmark_.replicated_from;
    };
    std::optional<store::Document> current = store::read_document(txn_, write.key);
    if (!is_shared(current)) current.reset();
    const bool is_as_read =
        current ? current->damaged || write.before == DocumentWrite::digest_of(*current) : write.before == 0U;
    if (write.before && !is_as_read) return CommitResult::conflict;

    std::vector<std::string> names = write.after ? write.after->aliases : std::vector<std::string>();
    if (write.after) names.push_back(write.after->key);
    std::vector<store::Document> in_the_way;
    for (const std::string& name : names) {
      std::optional<store::Document> holder = store::read_document(txn_, name);
      if (!holder || (current && holder->version == current->version)) continue;
      if (is_shared(holder)) return CommitResult::conflict;
      in_the_way.push_back(std::move(*holder));
    }
    Copy unused;
    for (store::Document& former : in_the_way) {
      effects_.documents.push_back(former.key);
      store::DocumentChange(std::move(former), std::nullopt).apply(write_txn_, unused);
    }
    effects_.documents.push_back(write.key);
    return store::DocumentChange(current.value_or(store::Document()), write.after).apply(write_txn_, unused);
  }

  store::WriteTransaction& write_txn_;
  store::Transaction& txn_;
  const store::Retention& retention_;
  AppliedRecord& applied_;
  AppliedRecord::Effects& effects_;
  Bookmark bookmark_;
  // The result of the Accept before, if that joins the present one.
  CommitResult result_of_run_ = CommitResult::stored;
  // The copies that every node has for as long as this record lasts, whatever their state. Their versions are zero.
  std::set<CopyVersion> revived_;
};

}  // namespace

void apply_record(store::WriteTransaction& write_txn, const store::Retention& retention, AppliedRecord& applied) {
  RecordApplier(write_txn, retention, applied).run();
}

bool lacks_own_write(const store::Transaction& txn, const Bookmark& bookmark, const std::string& node) {
  return last_write_of(txn, bookmark, node) < bookmark.last_own_write &&
         bookmark.log_time < bookmark.last_own_write + kLastWriteWindow;
}

void erase_original(store::WriteTransaction& write_txn, const MessageId& id) {
  const Slot& slot = write_txn.slot(id.sequence);
  if (!slot.exists() || slot.root != id.sequence || slot.is_document() || slot.has(Slot::kExternal)) return;
  write_txn.flush_slots();
  if (write_txn.read_state(id.sequence).id == id) write_txn.erase_message(id.sequence);
}

std::vector<std::string> stopped_in(const store::Transaction& txn, const store::Counters& counters) {
  std::vector<std::string> names;
  for (const auto& [name, row] : counters.components()) {
    if (row.stopped) names.push_back(name);
  }
  store::scan_pauses(txn, [&](std::string_view name, store::Pause pause) {
    if (pause.is_paused) names.emplace_back(name);
  });
  return names;
}

}  // namespace safegate::cluster
