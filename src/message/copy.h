#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/message_id.h"
#include "message/cause.h"
#include "message/content.h"
#include "message/flow.h"

// A Copy is one path of a message through the graph, with its state and its history. It has one owner at a time (a
// mutation, a lane, an attempt or a Message that was read), and only that owner's thread may touch it.
namespace safegate {

// The numbers of the enumerations in this file are stored, so add new ones at the end.

enum class CopyState : uint8_t {
  pending = 1,
  error,
  finished,
  cancelled,
  discarded,
  continued,  // Other copies have taken its place: those of a fan-out, or one with other content.
  deleted,    // An operator has removed it, and other copies of its message remain.
  document,   // A store's slot holds a document, and no copy. Only the store sees this state.
};

// What a copy has yet to do at its component, and so what reprocessing repeats.
enum class Stage : uint8_t { send, route_onward, route_reply };

enum class EventType : uint8_t {
  attempt,  // Sets `attempt`, `succeeded`, `status` and, if the attempt failed, `detail`.
  failed,   // The copy failed for good at this component. Sets `cause` and `detail`.
  routed,   // The copy went from `component` to the names in `detail`.
  error_queue,
  discarded,
  called_back,
  // The remaining types record what operators did, and `detail` says more.
  reprocessed,
  reinjected,
  redirected,
  edited,
  wait_skipped,
  cancelled,
  resent,
  deleted,
};

struct Event {
  EventType type = EventType::attempt;
  WallTime time;
  std::string component;
  uint32_t attempt = 0;
  bool succeeded = false;
  uint16_t status = 0;  // Zero if there was no answer.
  Cause cause = Cause::none;
  std::string detail;
  // For an attempt, the start of what the receiver answered.
  std::string answer;
  // For an attempt at a webhook endpoint, its URL and how long it took.
  std::string target;
  Duration took{};
  // For an operator's action, the operator's name, and the number of the job that did it or zero.
  std::string user;
  uint64_t job = 0;
};

// A named value on a copy. Several properties with one name form a list.
struct Property {
  std::string name;
  std::string value;
  // The property describes the outcome of an attempt, so the next failure removes it.
  bool from_outcome = false;
};
using Properties = std::vector<Property>;

// A property from an earlier outcome that a copy had as it entered a component. The component's own outcome replaces
// it, and the component may need it again if an operator sends the copy there once more.
struct EntryProperty {
  std::string component;
  Property property;
};

// What a property was before a filter or an input changed it without making a new copy.
struct PropertyChange {
  std::string component;
  WallTime time;
  std::string name;
  // The list is empty if the copy lacked the property.
  std::vector<std::string> before;
};

struct VisitCount {
  std::string component;
  uint32_t count = 0;
};

// Records that the copy left an output by on_failure, which lists it in that output's Failed Queue or, once archived,
// in its Failed Archive.
struct FailureMark {
  bool operator==(const FailureMark&) const = default;

  std::string output;
  Cause cause = Cause::none;
  WallTime time;
  bool archived = false;
};

// A place in one of a store's lists, which find copies by time without a scan. A list is named by a digest.
struct Listing {
  // In place of a time, this lists the copy at the time of each of its attempts.
  static constexpr WallTime kAtEachAttempt{};

  uint64_t list = 0;
  WallTime time;
};

// A store's handle on a copy, which the copy's next mutation passes back. It has its defaults until the copy is stored.
struct StorageHandle {
  uint64_t sequence = 0;
  // The sequence of the copy that was stored with the content, or zero if the content is not stored yet.
  uint64_t content_owner = 0;
  // The version rises with each mutation, so that a mutation made from an older state is a conflict.
  uint16_t version = 0;
  // How many copies the message had when this one was last stored or read.
  uint32_t copy_group_size = 1;
  // The scheduler must not keep the copy in memory, and the store does not return it until it wakes the copy's lane:
  // another copy with its order key is ahead of it, or it has gone to an external store.
  bool awaits_predecessor = false;
};

// Names a copy of an external message: one that gateways pass among themselves, so that no sequence can name it.
struct ExternalIdentity {
  // The key is the copy's place in its message. A copy that 0.1.0 passed on has a hash instead, unless it is the first.
  uint64_t key = 0;
  // The key of the copy that was stored with this one's content.
  uint64_t content_key = 0;
  // The version rises with each mutation.
  uint32_t version = 0;
  // Only 0.1.0 set this, since it passed copies on one by one. It is later than the time of the copy's parent.
  WallTime made;
  // Another gateway counts the copy's entry into the Error Queue.
  bool is_counted_elsewhere = false;
};

// One path of a message through the graph. Most messages only ever have one copy.
struct Copy {
  std::string id_text() const { return id.text() + suffix; }
  // A message keeps its id when it becomes external.
  bool is_external() const { return id.is_external() || identity.version != 0; }
  Instant queue_time() const { return rank == kNever ? due : rank; }

  MessageId id;
  std::string suffix;  // What follows the message's id in the copy's, such as -2-1.
  std::shared_ptr<const Content> content;

  CopyState state = CopyState::pending;
  Stage stage = Stage::send;
  // Together these three name the lane that the copy waits in. The destination is empty if the output has none.
  std::string component;
  std::string destination;
  Owner owner;
  FlowLimits flow_limits;
  uint32_t attempts = 0;
  // No attempt starts before this time.
  Instant due;
  // The copy's position in the queue of an ordered output, which a retry keeps. With kNever, `due` is the position.
  Instant rank = kNever;

  // No attempt starts after this time.
  Instant expires = kNever;
  // Until when the sender waits for an answer that this copy may bring. It is kNever if the sender does not.
  Instant awaited_until = kNever;
  // Copies with the same order key go through a lane one at a time. It is empty for a copy that has none.
  std::string order_key;

  // Why and when the copy entered the Error Queue, if it is there.
  Cause cause = Cause::none;
  WallTime error_time;

  // Only the properties that were set on the copy. properties.h adds those that follow from the content.
  Properties properties;
  std::vector<EntryProperty> entry_properties;
  // The changes to this copy's own properties, oldest first. Those of outcomes are not among them.
  std::vector<PropertyChange> property_changes;
  // The copy's own events, oldest first. Earlier events stay with the copy that it was made from.
  std::vector<Event> events;
  // How often the copy has left each component, which is how loops are detected.
  std::vector<VisitCount> visits;
  std::vector<FailureMark> marks;
  std::vector<Listing> listings;
  // An operator has sent the copy to its output once more, and it goes nowhere else: no connector or callback follows.
  bool is_resend = false;
  // The identity is meaningful only if is_external().
  ExternalIdentity identity;

  // The fields from here on are not stored.
  StorageHandle handle;
  // The scheduler keeps this copy in memory past its commit, so the store must not return it from a fetch.
  bool held = false;
  // The rank was drawn for the copy's present mutation, so a store that gateways share may put it later.
  bool has_new_rank = false;
  // The copy's stored bytes failed their checksum. Whatever could not be read is empty.
  bool damaged = false;
};

}  // namespace safegate
