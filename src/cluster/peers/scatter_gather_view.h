#pragma once

#include <set>

#include "admin/cluster.h"
#include "cluster/peers/peer_client.h"
#include "cluster/peers/peer_handler.h"

namespace safegate::cluster {

// Reads what is pending or has failed from this node, and the rest by asking every node and merging the replies.
// Node::cluster_view() makes one for a request or a piece of a job. It belongs to the thread that asked for it, which
// must not be a shard's.
class ScatterGatherView final : public admin::ClusterView {
 public:
  // All of these must outlive it.
  ScatterGatherView(const admin::Cluster& cluster, const Settings& settings, const PeerHandler& own, PeerClient& peers)
      : cluster_(cluster), settings_(settings), own_(own), peers_(peers) {}

  std::optional<Message> find(const MessageId& id, engine::ReadDepth depth) const override;
  Result<engine::SearchPage> search(const engine::SearchFilter& filter, std::string_view cursor, size_t limit,
                                    Duration time_budget) const override;
  // The figures of storage are this node's alone. The result is cached, so the nodes are asked once.
  engine::Totals totals() const override;
  std::vector<engine::Backlog> backlogs(engine::BacklogOrder order, const engine::KeyRange& range) const override {
    return own_.reader.backlogs(order, range);
  }
  std::vector<engine::OutputBacklog> output_backlogs() const override { return own_.reader.output_backlogs(); }
  std::vector<engine::ErrorGroup> error_groups() const override { return own_.reader.error_groups(); }
  std::vector<admin::Alert> alerts() const override;
  std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins) const override;
  std::vector<engine::FlowState> flows(const engine::KeyRange& keys) const override;
  std::vector<std::string> unanswered() const override { return {unanswered_.begin(), unanswered_.end()}; }
  std::vector<std::string> unreached_nodes() const override;

  // This is as store::read_list_slice(), with the messages that ended before this node could learn of them.
  store::ListSlice read_list(const store::ListPeriod& period, size_t limit) const;

  // Returns the reply of each node that answers, this one included, sorted by name.
  std::vector<PeerReply> ask(const PeerQuery& query) const;
  // Asks every node for the message, as PeerQuery says.
  std::optional<Message> find_anywhere(const MessageId& id, engine::ReadDepth depth, bool settles) const;
  // Waits until this node has all that the log had before the call.
  void catch_up() const;

 private:
  Result<engine::SearchPage> search_once(const engine::SearchFilter& filter, std::string_view cursor, size_t limit,
                                         Duration time_budget) const;

  const admin::Cluster& cluster_;
  const Settings& settings_;
  const PeerHandler& own_;
  PeerClient& peers_;
  mutable std::set<std::string> unanswered_;
  mutable std::set<std::string> answered_nodes_;
  mutable std::optional<engine::Totals> totals_;
};

// Returns the latest of the states in which nodes have a message. There must be at least one.
Message latest_of(const std::vector<const Message*>& versions);

}  // namespace safegate::cluster
