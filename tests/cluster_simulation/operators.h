#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>

#include "cluster_simulation/simulated_node.h"
#include "engine/action.h"

namespace safegate::simulation {

// Changes messages, documents and stops on any node, as the admin API does, and checks that each change which is
// confirmed happens, and happens once. The world owns it. The nodes that it is given must be ready.
class Operators final : private engine::CommitListener {
 public:
  using Nodes = std::span<SimulatedNode* const>;

  explicit Operators(Surroundings& surroundings) : surroundings_(surroundings), sim_(surroundings.sim) {}

  // Acts on a message, now and then on two nodes at once.
  void act(Nodes nodes);
  // Adds a word to a document, unless another has changed that meanwhile.
  void extend_document(SimulatedNode& node);
  void stop_or_start(SimulatedNode& node);
  // Returns whether the node had anything stopped.
  bool start_all(SimulatedNode& node);

  // Call this once all is at rest.
  void check_outcome(const SimulatedNode& node) const;

 private:
  // The states from which the operators who act at once have made their stored changes.
  using Changed = std::shared_ptr<std::set<cluster::CopyVersion>>;

  void plan_and_submit(SimulatedNode& node, Nodes nodes, DeliveryChecker::KnownMessage& known,
                       const engine::Action& action, const Changed& changed);
  void control(SimulatedNode& node, const std::string& name, engine::ControlChange::Kind kind);
  uint64_t request(Done on_stored);
  void on_commit_result(uint64_t request_id, engine::CommitResult commit_result, const MessageId& id) override;

  Surroundings& surroundings_;
  SimulationContext& sim_;
  std::deque<Done> on_stored_;
  // The words that each document must have.
  std::map<std::string, std::vector<std::string>> words_;
};

}  // namespace safegate::simulation
