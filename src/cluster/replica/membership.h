#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "cluster/context.h"
#include "cluster/replica/records.h"

namespace safegate::cluster {

// Which nodes are alive, what they are sending, and which of them leads. It all follows from their heartbeats in the
// log. The broker chooses the leader: it is the single active reader of a queue into which every node puts a probe each
// second. The Replica owns it; call it only on the first shard's thread.
class Membership {
 public:
  struct Hooks {
    std::function<void(Heartbeat)> post;
    // Returns the requests that senders' rates have let in since the last call.
    std::function<TextMap<uint64_t>()> take_admitted;
  };

  Membership(const LoopContext& context, std::string node, uint64_t run, Hooks hooks)
      : context_(context), node_(std::move(node)), run_(run), hooks_(std::move(hooks)) {}

  // Call this about ten times a second while the node is caught up.
  void tick(bool may_lead);
  void on_interrupted();
  // Call these for each record as it is read.
  void on_heartbeat(uint64_t writer, const Record& record);
  void on_lease(uint64_t writer, const std::string& node, const CopyVersion& copy);

  // These four change what this node says of itself. The last two say it at once, ahead of what depends on it.
  void set_lease(const CopyVersion& copy, bool is_held);
  void end_leases() { own_leases_.clear(); }
  void set_components(std::vector<uint64_t> hashes);
  void hold_dispatch(bool holds);
  void beat();

  // Whether this node's latest heartbeats have come back in time. One that cannot tell must not act for the cluster.
  bool is_in_touch() const;
  // Whether a node that started earlier runs under this node's name. This one then says nothing of itself.
  bool is_name_taken() const { return context_.now() < name_taken_until_; }
  bool leads() const { return has_probe_ && leader_ == run_ && is_in_touch(); }
  bool is_dispatch_held() const;
  bool is_leased(const CopyVersion& copy) const;
  bool has_another_node(uint64_t component) const;
  std::vector<std::string> living_nodes() const;
  // The name is empty if no living node leads.
  std::string leader() const;

 private:
  struct Member {
    std::string node;
    Instant heard;
    std::set<CopyVersion> leases;
    std::vector<uint64_t> components;
    bool holds_dispatch = false;
  };

  Member& hear_from(uint64_t writer, const std::string& node);
  void probe();
  void on_probe(uint64_t tag);

  const LoopContext& context_;
  const std::string node_;
  const uint64_t run_;
  const WallTime started_ = context_.clock.read().wall;
  const Hooks hooks_;
  // The living processes, by the numbers that they drew at their starts.
  std::map<uint64_t, Member> members_;
  uint64_t leader_ = 0;

  std::set<CopyVersion> own_leases_;
  std::vector<uint64_t> own_components_;
  TextMap<uint64_t> admitted_;
  bool holds_dispatch_ = false;
  bool is_beating_ = false;
  Instant beat_at_;
  // When the latest of this node's heartbeats that has come back was sent.
  Instant confirmed_beat_;
  Instant name_taken_until_;

  Broker::Reader reader_ = 0;
  bool has_probe_ = false;
  uint64_t held_probe_ = 0;
  Instant probe_at_;
};

uint64_t hash_of_component(std::string_view name);

}  // namespace safegate::cluster
