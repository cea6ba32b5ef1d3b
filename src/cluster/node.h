#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "admin/cluster.h"
#include "base/thread_pool.h"
#include "cluster/peers/peer_client.h"
#include "cluster/peers/peer_handler.h"
#include "cluster/settings.h"
#include "engine/lane_map.h"
#include "engine/store.h"
#include "net/loop.h"
#include "store/keyring.h"

namespace safegate::net {
class Resolver;
}

namespace safegate::store {
class DataFolder;
class SpaceAllocator;
}  // namespace safegate::store

namespace safegate::cluster {

class Replica;
class WorkStore;

// This gateway as a member of a cluster. It makes the stores that the shards run, and carries operators' calls to them
// and to the peers. The Gateway owns it. The calls wait for answers, so any thread but a shard's may call, unless a
// method says otherwise.
class Node final : public admin::Cluster, private NodeMemory {
 public:
  // All of these must outlive it. The last four are as in ReplicaContext.
  struct Dependencies {
    const Settings& settings;
    const store::Keyring& keys;
    store::DataFolder& folder;
    store::SpaceAllocator& space;
    const engine::MessageReader& reader;
    const admin::Control& control;
    std::function<std::string()> admin_token;
    // Tells any shard whether a lane is stopped, or has limits that only the leader can keep.
    std::function<bool(const engine::LaneKey&)> constrains;
    std::function<void()> on_deposed;
    std::function<TextMap<uint64_t>()> take_admitted;
    std::function<void(const TextMap<uint64_t>&)> on_admitted_elsewhere;
    std::function<void(const std::vector<std::string>&)> on_documents_changed;
    std::function<void(const Owner&)> close_breakers;
  };

  explicit Node(Dependencies deps);
  ~Node();

  // Call the first once, for the first shard, and then the second for each shard, before any loop runs. The stores must
  // last for as long as anything calls the node, and the node for as long as they do.
  std::unique_ptr<engine::Store> open_replica_store(net::Loop& loop, net::Resolver& resolver);
  std::unique_ptr<engine::Store> open_work_store(net::Loop& loop, net::Resolver& resolver);

  // These three never block, so a shard may call them too.
  void configure(const config::Graph& graph);
  std::optional<std::string_view> why_not_ready() const;
  bool leads() const;

  const std::string& node() const override { return deps_.settings.node; }
  std::unique_ptr<admin::ClusterView> cluster_view() const override;
  std::optional<uint64_t> count_in_broker(Duration timeout) const override;
  Result<std::string> answer(std::string_view query) const override;
  std::optional<Members> members() const override;
  bool catch_up() const override;
  void await_peers() const override;
  void await_counts() const override;

  // These two read what this node has, and from its peers the finished messages that it lacks.
  std::optional<Message> find(const MessageId& id, engine::ReadDepth depth) const;
  store::ListSlice read_list(const store::ListPeriod& period, size_t limit) const;
  // Closes the flows' breakers on every node, if the log can be written.
  void close_breakers(const std::vector<Owner>& flows) const;

  // Reads a message from whichever node has it. One that has ended comes with its bodies. If none is found,
  // `unanswered` gets the peers that may have it.
  std::optional<Message> find_to_change(const MessageId& id, engine::ReadDepth depth,
                                        std::vector<std::string>* unanswered = nullptr) const;
  // Gives operators' mutations their bases, where they need them.
  void add_bases(std::span<engine::Mutation> mutations) const;

 private:
  // What each store has of its own on its loop.
  struct LoopParts;

  struct ShardPart {
    net::Loop* loop;
    WorkStore* store;
  };

  engine::Totals held_totals() const override;
  std::optional<Message> find_held(const MessageId& id, bool settles) const override;
  void await_held() const override;
  bool has_just_published(const MessageId& id) const override;
  // Makes the call on every shard at once, and waits a moment for all to call back.
  void await_shards(void (WorkStore::*call)(const std::function<void()>&)) const;

  const Dependencies deps_;
  const Clock clock_{};
  const PeerHandler handler_;
  mutable PeerClient peers_;
  std::vector<std::unique_ptr<LoopParts>> parts_;
  ThreadPool background_{{.name = "export", .max_threads = 1}};
  net::Loop* first_loop_ = nullptr;
  Replica* replica_ = nullptr;
  std::vector<ShardPart> shards_;
};

}  // namespace safegate::cluster
