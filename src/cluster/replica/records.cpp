#include "cluster/replica/records.h"

#include <xxhash.h>

#include <algorithm>
#include <map>

#include "cluster/packet_codec.h"
#include "store/external_index.h"
#include "store/write_transaction.h"

namespace safegate::cluster {

void fields(auto& io, CopyVersion& copy) { io(copy.id, copy.key, copy.version); }
void fields(auto& io, store::Document& document) { io(document.key, document.aliases, document.value); }
void fields(auto& io, DocumentWrite& write) { io(write.key, write.before, write.after); }
void fields(auto& io, engine::DedupClaim& claim) { io(claim.key[0], claim.key[1], claim.request_digest, claim.window); }
void fields(auto& io, Remove& remove) { io(remove.root); }
void fields(auto& io, Expire& expire) { io(expire.copy); }
void fields(auto& io, Owner& owner) { io(owner.sender, owner.flow); }
void fields(auto& io, CloseBreakers& close) { io(close.flows); }
void fields(auto& io, Stops& stops) { io(stops.names); }
void fields(auto& io, DedupKey& key) { io(key.key[0], key.key[1], key.request_digest, key.id, key.expires); }
void fields(auto& io, PendingClaim& claim) { io(claim.key, claim.window, claim.may_take_key); }
void fields(auto& io, Retract& retract) { io(retract.copy, retract.is_for_all_copies); }

void fields(auto& io, Accept& accept) {
  io(accept.message, accept.dedup, accept.document, accept.inputs, accept.joins_next);
  io.choice(accept.refusal, up_to(engine::CommitResult::over_quota));
}

void fields(auto& io, Insert& insert) {
  io(insert.message, insert.ordinals, insert.leased, insert.claim);
  io.choice(insert.reason, up_to(Insert::Reason::imported));
}

void fields(auto& io, engine::Answer& answer) {
  io.choice(answer.kind, up_to(engine::Answer::Kind::timeout));
  io.choice(answer.cause, cause_names().size());
  io(answer.status, answer.content);
}

void fields(auto& io, Advance& advance) {
  io(advance.copies, advance.output, advance.inputs, advance.stops_output, advance.only_adds_children,
     advance.was_leased, advance.answer, advance.stale_from);
  io.choice(advance.counted_as, up_to(engine::CountedAs::failed));
}

void fields(auto& io, Control& control) {
  io(control.name);
  io.choice(control.kind, up_to(engine::ControlChange::Kind::reset_counts));
}

void fields(auto& io, Heartbeat& beat) {
  io(beat.leases, beat.admitted, beat.components, beat.holds_dispatch, beat.claims_leadership, beat.started);
}

void fields(auto& io, Record& record) {
  io(record.node, record.time, record.instant, record.entries, record.heartbeat);
}

namespace {

bool is_sound_message(const Message& message) {
  return is_whole(message) && std::ranges::all_of(message.copies, [&](const Copy& copy) {
           return copy.is_external() && copy.id == message.root().id && copy.state != CopyState{};
         });
}

bool is_sound_entry(const Entry& entry) {
  if (const auto* accept = std::get_if<Accept>(&entry)) return is_sound_message(accept->message);
  if (const auto* insert = std::get_if<Insert>(&entry)) return is_sound_message(insert->message);
  const auto* advance = std::get_if<Advance>(&entry);
  return advance == nullptr || !advance->copies.copies.empty();
}

}  // namespace

void HealthChange::write(store::WriteTransaction& write_txn) const {
  engine::LaneHealth row = health;
  if (const auto failed = row.failing() ? store::find_external_row(write_txn.txn(), copy.id, copy.key) : std::nullopt) {
    row.failed_store = store::kExternalCopyStore;
    row.failed_sequence = failed->sequence;
  }
  write_txn.writer_state().health.put(write_txn.txn(), row);
}

DocumentWrite DocumentWrite::of(const store::DocumentChange& change) {
  const store::Document& before = change.before;
  if (before.version == 0) return {change.after ? change.after->key : before.key, 0, change.after};
  return {before.key, before.damaged ? std::nullopt : std::optional(digest_of(before)), change.after};
}

uint64_t DocumentWrite::digest_of(const store::Document& document) {
  uint64_t digest = XXH3_64bits(document.value.data(), document.value.size());
  for (const std::string& alias : document.aliases) digest = XXH3_64bits_withSeed(alias.data(), alias.size(), digest);
  return digest | 1;
}

Advance Advance::of(const engine::Mutation& mutation) {
  Advance advance{.output = mutation.output,
                  .counted_as = mutation.counted_as,
                  .inputs = mutation.inputs,
                  .stops_output = mutation.stops_output,
                  .only_adds_children = mutation.only_adds_children,
                  .stale_from = mutation.stale_from};
  if (mutation.answer) advance.answer = *mutation.answer;
  std::vector<Copy>& copies = advance.copies.copies;
  copies.reserve(1 + mutation.children.size());
  copies.emplace_back(*mutation.copy).content.reset();
  for (const auto& made : mutation.children) {
    Copy& child = copies.emplace_back(*made);
    const bool has_parents = child.content == mutation.copy->content;
    if (child.handle.content_owner == 0 && has_parents)
      child.identity.content_key = copies.front().identity.content_key;
    if (child.handle.content_owner != 0 || has_parents) child.content.reset();
  }
  return advance;
}

void make_external(Message& message) {
  if (message.root().identity.version != 0 || message.is_in_parts()) return;
  std::map<const Content*, uint64_t> owners;
  for (uint64_t key = 0; Copy & copy : message.copies) {
    copy.identity = {
        .key = key, .content_key = owners.try_emplace(copy.content.get(), key).first->second, .version = 1};
    ++key;
  }
}

Message message_of(const engine::Mutation& accept, const MessageId& id) {
  Message message;
  message.copies.reserve(1 + accept.children.size());
  message.copies.push_back(*accept.copy);
  for (const auto& child : accept.children) message.copies.push_back(*child);
  for (Copy& copy : message.copies) copy.id = id;
  message.copies.front().identity = {};
  make_external(message);
  return message;
}

uint64_t weight_of(const Message& message) {
  constexpr uint64_t kBytesPerCopy = 384;
  uint64_t bytes = 0;
  const Content* counted = nullptr;
  for (const Copy& copy : message.copies) {
    bytes += kBytesPerCopy;
    if (copy.content && std::exchange(counted, copy.content.get()) != copy.content.get()) bytes += copy.content->size();
  }
  return bytes;
}

std::string pack_record(PacketCodec& codec, const Record& record) { return codec.pack(record); }

Result<std::optional<Record>> unpack_record(PacketCodec& codec, std::string_view bytes) {
  Result<std::optional<Record>> record = codec.unpack<Record>(bytes);
  if (record && *record && !std::ranges::all_of((*record)->entries, is_sound_entry)) record->reset();
  return record;
}

std::string pack_batch(PacketCodec& codec, const std::vector<Message>& messages) { return codec.pack(messages); }

Result<std::optional<std::vector<Message>>> unpack_batch(PacketCodec& codec, std::string_view bytes) {
  const auto is_new_message = [](const Message& message) {
    for (size_t i = 0; i < message.copies.size(); ++i) {
      if (message.copies[i].identity.key != i) return false;
    }
    return is_sound_message(message);
  };
  Result<std::optional<std::vector<Message>>> batch = codec.unpack<std::vector<Message>>(bytes);
  if (batch && *batch && ((*batch)->empty() || !std::ranges::all_of(**batch, is_new_message))) batch->reset();
  return batch;
}

}  // namespace safegate::cluster
