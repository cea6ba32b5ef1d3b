#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "config/graph.h"
#include "engine/action.h"
#include "engine/message_reader.h"
#include "engine/store.h"

namespace safegate::cluster {
class Node;
}

namespace safegate::shard {
class Shard;
}

namespace safegate::app {

// Carries out operators' changes. The calling thread reads the messages and works out the mutations, so a shard only
// commits them. The Gateway owns it. Any thread but a shard's may call, while the shards run.
class ActionExecutor {
 public:
  using Shards = std::span<const std::unique_ptr<shard::Shard>>;

  // The reader, the shards and the node must outlive it. The node is null unless the gateway is in a cluster.
  ActionExecutor(const engine::MessageReader& reader, Shards shards, size_t stores, const cluster::Node* node)
      : reader_(reader), shards_(shards), stores_(node != nullptr ? 1 : stores), node_(node) {}

  std::vector<engine::ActionResult> apply(const config::Graph& graph, const engine::Action& action,
                                          std::span<const engine::CopySelection> selections) const;
  // Reads a message from which mutations are to be made, from whichever node has it.
  std::optional<Message> find_to_change(const MessageId& id, engine::ReadDepth depth,
                                        std::vector<std::string>* unanswered = nullptr) const;
  void await_commits() const;
  Status apply_control(const std::string& component, engine::ControlChange::Kind kind) const;
  // Stores a mutation of the gateway's own. Returns false if it was not stored.
  bool admit(engine::Mutation mutation) const { return commit(std::move(mutation)) == engine::CommitResult::stored; }
  engine::CommitResult commit(engine::Mutation mutation) const;
  std::vector<engine::CommitResult> commit(std::vector<engine::Mutation> mutations, bool in_order = false) const;

 private:
  const engine::MessageReader& reader_;
  Shards shards_;
  // A cluster has only one store that takes mutations.
  size_t stores_;
  const cluster::Node* node_;
  // Actions run one at a time, so that no other operator comes between the check of an entity tag and the commit.
  mutable std::mutex acting_;
};

}  // namespace safegate::app
