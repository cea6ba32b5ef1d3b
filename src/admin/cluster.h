#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "engine/action.h"
#include "engine/flow.h"
#include "engine/message_reader.h"

namespace safegate::admin {

// Reads what all nodes have, put together. Each call asks the nodes. The caller of Cluster::cluster_view() owns it, and
// it belongs to that thread.
class ClusterView : public engine::MessageReader {
 public:
  virtual std::vector<Alert> alerts() const = 0;
  virtual std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins) const = 0;
  virtual std::vector<engine::FlowState> flows(const engine::KeyRange& keys) const = 0;
  // The peers that have left a question without an answer so far, and "broker" if it has.
  virtual std::vector<std::string> unanswered() const = 0;
};

// All that the admin API knows of the cluster. cluster::Node implements it, and the Gateway owns that. The calls wait
// for other threads and nodes, so any thread but a shard's may call, several at once.
class Cluster {
 public:
  // Is called before a peer's action is applied to these messages. If it fails, they are left unchanged.
  using BeforeAction = std::function<Status(const engine::Action&, std::span<const MessageId>)>;

  virtual const std::string& node() const = 0;
  virtual std::unique_ptr<ClusterView> cluster_view() const = 0;
  // Counts the copies in the broker that no node holds. Returns nothing if the broker does not answer.
  virtual std::optional<uint64_t> count_in_broker() const = 0;
  // Answers a query that another node has sent to kPeerPath.
  virtual Result<std::string> answer(std::string_view query, const BeforeAction& before_action) const = 0;

 protected:
  ~Cluster() = default;
};

// Where nodes ask one another, on the admin listener.
inline constexpr std::string_view kPeerPath = "/api/cluster/question";

}  // namespace safegate::admin
