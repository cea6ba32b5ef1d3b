#pragma once

#include <functional>
#include <optional>
#include <string>

#include "admin/control.h"
#include "cluster/peers/peer_protocol.h"

namespace safegate::cluster {

// What a node can tell only by asking its loops. The calls wait for those, so any thread but a shard's may call.
class NodeMemory {
 public:
  // Waits until all that was in the log before the call has had its effect on this node. Returns false if it cannot.
  virtual bool catch_up() const = 0;
  // These cover the messages of the work queues that the shards have in memory.
  virtual engine::Totals held_totals() const = 0;
  virtual std::optional<Message> find_held(const MessageId& id, bool settles) const = 0;
  // Gives those messages a moment to be stored, so that a search finds one that is being delivered at once.
  virtual void await_held() const = 0;
  // Whether this process has put the message into a work queue so lately that no node may have it yet.
  virtual bool has_just_published(const MessageId& id) const = 0;

 protected:
  ~NodeMemory() = default;
};

// Answers peers' queries from what this node has, asking nobody else. The Node owns it, and any thread but a shard's
// may call.
struct PeerHandler {
  PeerReply handle(const PeerQuery& query) const;

  std::string node;
  uint64_t run;
  const store::DataFolder& folder;
  const engine::MessageReader& reader;
  const admin::Control& control;
  const NodeMemory& memory;
};

}  // namespace safegate::cluster
