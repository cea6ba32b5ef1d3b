#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/message_id.h"
#include "message/content.h"
#include "message/copy.h"
#include "message/flow.h"

// The interface by which inputs hand messages to a shard, and learn whether they are stored. The shard implements
// Intake, and an input implements CommitListener. Call both only on that shard's thread.
namespace safegate::engine {

// A store's answer to one mutation.
enum class CommitResult : uint8_t {
  stored,
  conflict,  // The copy has changed or gone since its storage handle was given.
  // There is no room for the mutation.
  full,
  duplicate,    // Its dedup key is taken by the same request, whose id comes with the commit result.
  mismatch,     // Its dedup key is taken by another request.
  unavailable,  // An external store has not confirmed it, and may or may not have it.
  over_quota,   // Its sender has `max_stored` bytes stored already.
};

// A message's claim to a dedup key, by which the store recognises a repeat within the window.
struct DedupClaim {
  // A cryptographic digest of the sender's token, the order key and the dedup key.
  std::array<uint64_t, 2> key{};
  // A digest of the method, target and body.
  uint64_t request_digest = 0;
  Duration window{};
};

// One of the receivers behind an input's own output.
struct Recipient {
  std::string flow;
  std::string destination;
  FlowLimits flow_limits;
  // The list of this receiver's attempts.
  uint64_t attempt_list = 0;
};

// What an input with an output of its own has decided about a message.
struct Addressing {
  Properties properties;
  // The lists that are to have the message, at the time of its arrival.
  std::vector<uint64_t> lists;
  std::vector<Recipient> recipients;
};

// Whose a message is, and what its sender asks of its timing, order and repeats.
struct EnqueueOptions {
  bool is_keyed() const { return dedup || !order_key.empty(); }
  // Whether the message can be sent at once, without regard to any other message.
  bool is_plain() const {
    return !is_keyed() && delay == 0s && wait == 0s && owner.flow.empty() && max_stored == 0 && !addressing &&
           parts == 0;
  }

  // The delay and the expiry both run from intake.
  Duration delay{};
  std::optional<Duration> expires_in;
  // How long an http-safe sender waits for the outcome.
  Duration wait{};
  std::string order_key;
  std::optional<DedupClaim> dedup;
  Owner owner;
  FlowLimits flow_limits;
  // The sender's quota in bytes, or zero if it has none.
  uint64_t max_stored = 0;
  std::shared_ptr<const Addressing> addressing;
  // The message's number among the parts of one frame, from 1, or zero. The parts are stored all or none, so an input
  // hands them over one after another, without keys and in one turn of the loop.
  uint32_t part = 0;
  uint32_t parts = 0;
};

// What a sender that has waited is told. Whatever that is, its message is on disk.
struct Answer {
  enum class Kind : uint8_t {
    stored,  // There is nothing more to tell, so the sender gets what it would have got without waiting.
    reply,
    failure,
    timeout,
  };

  Kind kind = Kind::stored;
  // The HTTP status of the reply, or that of the receiver at which the message failed. It is zero if there is none.
  uint16_t status = 0;
  Cause cause = Cause::none;
  // The reply's headers and body. A failure has the receiver's own refusal here if that is a tracked reply.
  std::shared_ptr<const Content> content;
};

// Receives a mutation's result once the mutation is on disk or refused. It must outlive the commit.
class CommitListener {
 public:
  virtual void on_commit_result(uint64_t request_id, CommitResult commit_result, const MessageId& id) = 0;

  // If the sender of a new message waits for an answer, these two come in place of on_commit_result(): the first once
  // the message is on disk, and the second when the wait is over.
  virtual void on_awaiting(uint64_t /*request_id*/) {}
  virtual void on_answer(uint64_t request_id, const MessageId& id, const Answer& /*answer*/) {
    on_commit_result(request_id, CommitResult::stored, id);
  }

 protected:
  ~CommitListener() = default;
};

// Takes new messages from an input.
class Intake {
 public:
  // The input sets arrival.input and arrival.hops, and the shard sets the time. The commit result never comes from
  // within this call.
  virtual void accept(std::shared_ptr<Content> content, EnqueueOptions enqueue_options, CommitListener& commit_listener,
                      uint64_t request_id) = 0;

 protected:
  ~Intake() = default;
};

}  // namespace safegate::engine
