#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "engine/flow.h"
#include "engine/message_reader.h"

namespace safegate::admin {

inline constexpr std::string_view kUnansweredBroker = "broker";

// Reads what all nodes have, put together. Each call asks the nodes. The caller of Cluster::cluster_view() owns it, and
// it belongs to that thread.
class ClusterView : public engine::MessageReader {
 public:
  virtual std::vector<Alert> alerts() const = 0;
  virtual std::vector<engine::DestinationState> destinations(const engine::KeyRange& origins) const = 0;
  virtual std::vector<engine::FlowState> flows(const engine::KeyRange& keys) const = 0;
  // The peers that have left a question without an answer so far, and kUnansweredBroker if that has.
  virtual std::vector<std::string> unanswered() const = 0;
  // The living nodes that have answered no question, or none if the view has not asked its peers.
  virtual std::vector<std::string> unreached_nodes() const = 0;
  // All that the answers so far lack. A silent peer has not told its name, so it may be any of the unreached nodes.
  std::vector<std::string> missing() const {
    std::vector<std::string> names = unanswered();
    if (std::ranges::all_of(names, [](const std::string& name) { return name == kUnansweredBroker; }))
      std::ranges::move(unreached_nodes(), std::back_inserter(names));
    return names;
  }
};

// All that the admin API knows of the cluster. cluster::Node implements it, and the Gateway owns that. The calls wait
// for other threads and nodes, so any thread but a shard's may call, several at once.
class Cluster {
 public:
  virtual const std::string& node() const = 0;
  // The view shows at least all that any node had done before the call.
  virtual std::unique_ptr<ClusterView> cluster_view() const = 0;
  // Counts the batches in the work queues that no node holds. Returns nothing if the broker does not answer in time.
  virtual std::optional<uint64_t> count_in_broker(Duration timeout) const = 0;
  // Answers a query that another node has sent to kPeerPath.
  virtual Result<std::string> answer(std::string_view query) const = 0;

  struct Members {
    // The living nodes, sorted, and the one that leads, which is empty if none does.
    std::vector<std::string> nodes;
    std::string leader;
  };
  // Returns nothing while this node is out of touch with the others.
  virtual std::optional<Members> members() const = 0;
  // Waits until this node has all that any node had stored before the call. Returns false if it cannot tell.
  virtual bool catch_up() const = 0;
  // Waits until every peer that answers has all that this node had stored before the call.
  virtual void await_peers() const = 0;
  // Waits a moment, until the counts on this node's disk have all that it had done before the call.
  virtual void await_counts() const = 0;

 protected:
  ~Cluster() = default;
};

// Where nodes ask one another, on the admin listener.
inline constexpr std::string_view kPeerPath = "/api/cluster/question";

}  // namespace safegate::admin
