#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/text.h"
#include "engine/store.h"
#include "store/documents.h"

namespace safegate::store {
class WriteTransaction;
}

// What nodes write to the log. Every node applies every entry to its replica, in the same order and with the same
// result, so that result may depend neither on a node's clock nor on its history. These are plain values that any
// thread may use.
namespace safegate::cluster {

class PacketCodec;

// Names one state of a copy.
struct CopyVersion {
  static CopyVersion of(const Copy& copy) { return {copy.id, copy.identity.key, copy.identity.version}; }

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the zero in the generated comparisons for a pointer.
  auto operator<=>(const CopyVersion&) const = default;

  MessageId id;
  uint64_t key = 0;
  uint32_t version = 0;
};

// A lane's health, with the copy whose attempt has changed it. It is a plain value.
struct HealthChange {
  static HealthChange of(const engine::Mutation& mutation) {
    return {*mutation.health, CopyVersion::of(*mutation.copy)};
  }
  // A row of health only points to the copy that has the text of its error, so store that copy first.
  void write(store::WriteTransaction& write_txn) const;

  engine::LaneHealth health;
  CopyVersion copy;
};

// Replaces or erases a document.
struct DocumentWrite {
  // Versions differ from node to node, so a digest stands for the document that the writer read.
  static DocumentWrite of(const store::DocumentChange& change);
  static uint64_t digest_of(const store::Document& document);

  std::string key;
  // It is a conflict unless the document has this digest, which is zero for one that does not exist. With nothing,
  // whatever is there is replaced.
  std::optional<uint64_t> before;
  std::optional<store::Document> after;
};

// Stores a new message.
struct Accept {
  Message message;
  std::optional<engine::DedupClaim> dedup;
  std::optional<DocumentWrite> document;
  // These two are as a Mutation's.
  std::vector<std::string> inputs;
  bool joins_next = false;
  // If this is not `stored`, the writer has no room for the message, and asks only whether it is a repeat.
  engine::CommitResult refusal = engine::CommitResult::stored;
};

// Takes a dedup key for a message that was accepted before, unless the key is taken.
struct DedupKey {
  std::array<uint64_t, 2> key{};
  uint64_t request_digest = 0;
  MessageId id;
  WallTime expires;
};

// The dedup key for which 0.1.0 has taken a message, without knowing yet whether another was first.
struct PendingClaim {
  DedupKey key;
  Duration window{};
  // A part of a message must not take a free key, since the rest may be lost, and the sender's repeat has that.
  bool may_take_key = false;
};

// Stores a message that has a past. It is a conflict if the replicas have the message as pending or failed.
struct Insert {
  // The numbers are stored, so add new ones at the end.
  enum class Reason : uint8_t {
    handed_over,  // It has come from a work queue, and cannot be delivered at once.
    revived,      // It has ended, so a node may lack it, and the entries that follow change it.
    offered,      // It was stored outside this epoch of the log.
    restored,     // It is a part of a snapshot.
    imported,     // It is one copy that 0.1.0 left in the broker, and replaces its earlier versions as a Retract would.
  };

  Message message;
  Reason reason = Reason::handed_over;
  // For each copy, its ordinal in its order queue. With none, the copies go last.
  std::vector<uint64_t> ordinals;
  // The keys of the copies that the writer is sending, which the leader must leave alone.
  std::vector<uint64_t> leased;
  // An imported copy is a duplicate if another message has this key.
  std::optional<PendingClaim> claim;
  // Health is the writer's own, so this is not encoded. It is stored with the message, so that a crash keeps both.
  std::vector<HealthChange> health;
};

// Stores a copy's next state. The members are as a Mutation's.
struct Advance {
  static Advance of(const engine::Mutation& mutation);

  // The copy, with the version from which it was changed, and then its children. Only new content is there.
  Message copies;
  std::string output;
  engine::CountedAs counted_as = engine::CountedAs::none;
  std::vector<std::string> inputs;
  bool stops_output = false;
  bool only_adds_children = false;
  // It ends a lease, so no scheduler has the copy in memory.
  bool was_leased = false;
  std::optional<engine::Answer> answer;
  Instant stale_from = kNever;
};

// Erases a whole message from every node, history included. The version is that of its first copy.
struct Remove {
  CopyVersion root;
};

// Discards a copy whose time in the Error Queue is over.
struct Expire {
  CopyVersion copy;
};

struct Control {
  std::string name;
  engine::ControlChange::Kind kind = engine::ControlChange::Kind::stop;
};

// Names all that is stopped or paused, in a snapshot.
struct Stops {
  std::vector<std::string> names;
};

// Erases what an operator of 0.1.0 has changed or deleted: a copy up to this version, or all copies of its message. No
// node's own disk brings it back afterwards. It does nothing while the message has a pending copy.
struct Retract {
  CopyVersion copy;
  bool is_for_all_copies = false;
};

// Lets flows be tried at once. Breakers are in memory, so this stores nothing.
struct CloseBreakers {
  std::vector<Owner> flows;
};

// This is the request digest of the dedup keys by which the replicas remember what they know of 0.1.0's copies.
inline constexpr uint64_t kImportMark = 0x696d706f72746564;

// The order of the kinds is stored, so add new ones at the end.
using Entry = std::variant<Accept, Insert, Advance, Remove, Expire, Control, Stops, DedupKey, DocumentWrite, Retract,
                           CloseBreakers>;

// What a node says of itself about once a second. It is not stored.
struct Heartbeat {
  // The copies that the node is sending, though the log has them.
  std::vector<CopyVersion> leases;
  // How many requests of each sender with a `rate` the node has let in since its last heartbeat.
  TextMap<uint64_t> admitted;
  // The hashes of the names of the node's components.
  std::vector<uint64_t> components;
  // The node is putting older messages into the log, which newer ones must not overtake.
  bool holds_dispatch = false;
  // The broker has made the node the reader of the queue `leader`.
  bool claims_leadership = false;
  // Of two running nodes with one name, the one that started later gives way.
  WallTime started;
};

// One write to the log. It is applied whole or not at all.
struct Record {
  std::string node;
  WallTime time;
  // The writer's reading of its timeline, which the entries' instants are compared with.
  Instant instant;
  std::vector<Entry> entries;
  std::optional<Heartbeat> heartbeat;
};

// What has come of an entry. The id is that of the message which has the dedup key, if that was taken.
struct EntryResult {
  engine::CommitResult result = engine::CommitResult::conflict;
  MessageId holder;
};

// Gives the copies of a message that is not yet external their identities.
void make_external(Message& message);
// Returns the copies of a new message, with this id.
Message message_of(const engine::Mutation& accept, const MessageId& id);
// Returns about as many bytes as the message takes.
uint64_t weight_of(const Message& message);

std::string pack_record(PacketCodec& codec, const Record& record);
// These are as PacketCodec::unpack().
Result<std::optional<Record>> unpack_record(PacketCodec& codec, std::string_view bytes);

// A message of a work queue is a batch of new messages.
std::string pack_batch(PacketCodec& codec, const std::vector<Message>& messages);
Result<std::optional<std::vector<Message>>> unpack_batch(PacketCodec& codec, std::string_view bytes);

}  // namespace safegate::cluster
