#pragma once

#include <functional>
#include <span>

#include "admin/control.h"
#include "cluster/peers/peer_protocol.h"

namespace safegate::cluster {

// Answers peers' queries from what this node has, asking nobody else. The Node owns it, and any thread but a shard's
// may call.
struct PeerHandler {
  // The node's own queries have no `before_action`.
  PeerReply handle(const PeerQuery& query, const admin::Cluster::BeforeAction& before_action = {}) const;

  std::string node;
  uint64_t run;
  const engine::MessageReader& reader;
  const admin::Control& control;
  // Returns the deliveries that the node has yet to acknowledge.
  std::function<std::vector<engine::Backlog>(engine::BacklogOrder)> held;
  // Applies an action to messages that the node stored before it joined.
  std::function<std::vector<engine::ActionResult>(const engine::Action&, std::span<const engine::CopySelection>)> apply;
};

}  // namespace safegate::cluster
