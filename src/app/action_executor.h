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

namespace safegate::shard {
class Shard;
}

namespace safegate::app {

inline constexpr std::string_view kNotConfirmed = "The broker has not confirmed the change, which may yet take effect.";

// Carries out operators' changes. The calling thread reads the messages and works out the mutations, so a shard only
// commits them. The Gateway owns it. Any thread but a shard's may call, while the shards run.
class ActionExecutor {
 public:
  using Shards = std::span<const std::unique_ptr<shard::Shard>>;
  using Finder = std::function<std::optional<Message>(const engine::CopySelection&)>;

  // The reader and the shards must outlive it.
  ActionExecutor(const engine::MessageReader& reader, Shards shards, size_t stores)
      : reader_(reader), shards_(shards), stores_(stores) {}

  // The first overload is for messages of this gateway's own stores. The second reads each message through `find`.
  std::vector<engine::ActionResult> apply(const config::Graph& graph, const engine::Action& action,
                                          std::span<const engine::CopySelection> selections) const;
  std::vector<engine::ActionResult> apply(const config::Graph& graph, const engine::Action& action,
                                          std::span<const engine::CopySelection> selections, const Finder& find) const;
  void await_commits() const;
  Status apply_control(const std::string& component, engine::ControlChange::Kind kind) const;
  // Stores a message of the gateway's own. Returns false if there is no room for it.
  bool admit(engine::Mutation mutation) const { return commit(std::move(mutation)) == engine::CommitResult::stored; }
  engine::CommitResult commit(engine::Mutation mutation) const;
  std::vector<engine::CommitResult> commit(std::vector<engine::Mutation> mutations, bool in_order = false) const;

 private:
  const engine::MessageReader& reader_;
  Shards shards_;
  size_t stores_;
  // Actions run one at a time, so that no other operator comes between the check of an entity tag and the commit.
  mutable std::mutex acting_;
};

}  // namespace safegate::app
