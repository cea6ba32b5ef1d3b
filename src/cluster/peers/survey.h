#pragma once

#include <set>

#include "cluster/peers/peers.h"
#include "cluster/peers/witness.h"
#include "engine/cluster.h"

namespace safegate::cluster {

class Survey final : public engine::Survey {
 public:
  // All of these must outlive it.
  Survey(const engine::Cluster& cluster, const Settings& settings, const Witness& own, Peers& peers)
      : cluster_(cluster), settings_(settings), own_(own), peers_(peers) {}

  std::optional<Message> find(const MessageId& id, engine::Depth depth) const override;
  Result<engine::Page> search(const engine::Filter& filter, std::string_view cursor, size_t limit,
                              Duration patience) const override;
  // The figures of storage are this node's. It asks once.
  engine::Totals totals() const override;
  std::vector<engine::Backlog> backlogs() const override;
  std::vector<engine::OutputBacklog> output_backlogs() const override;
  std::vector<engine::ErrorGroup> error_groups() const override;
  std::vector<engine::Alert> alerts() const override;
  std::vector<engine::DestinationState> destinations() const override;
  std::vector<std::string> unanswered() const override { return {unanswered_.begin(), unanswered_.end()}; }

  // Of each node that answers, this one too, by name.
  std::vector<Testimony> ask(const Question& question) const;

 private:
  Result<engine::Page> search_once(const engine::Filter& filter, std::string_view cursor, size_t limit,
                                   Duration patience) const;

  const engine::Cluster& cluster_;
  const Settings& settings_;
  const Witness& own_;
  Peers& peers_;
  mutable std::set<std::string> unanswered_;
  mutable std::optional<engine::Totals> totals_;
};

// A message from its parts, which are in the order of their nodes. There is at least one.
Message assemble(const std::vector<const Part*>& parts);

}  // namespace safegate::cluster
