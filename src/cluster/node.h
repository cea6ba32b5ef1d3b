#pragma once

#include <span>

#include "cluster/peers/scatter_gather_view.h"
#include "cluster/streams.h"
#include "net/resolver.h"

namespace safegate::cluster {

class BrokerStore;

// This gateway as a member of a cluster. It carries operators' calls to the BrokerStore's loop, and to the peers. The
// Gateway owns it. The calls wait for answers, so any thread but a shard's may call.
class Node final : public admin::Cluster {
 public:
  // All of these must outlive it.
  struct Dependencies {
    const Settings& settings;
    const engine::MessageReader& reader;
    const admin::Control& control;
    net::Loop& loop;
    std::function<std::string()> admin_token;
    // Acts on messages that the node stored before it joined.
    decltype(PeerHandler::apply) apply_to_own;
  };

  // `run` is drawn at each start.
  Node(Dependencies deps, uint64_t run);

  // Call this once, before the loop runs. The store must last for as long as anything calls the node.
  std::unique_ptr<engine::Store> open_store(engine::MutationSink& own_store, std::function<bool()> is_own_store_full,
                                            net::Resolver& resolver, Duration dedup_window,
                                            Streams::Bookmarks bookmarks);

  // This never blocks, so a shard may call it too.
  std::optional<std::string_view> why_not_ready() const;

  const std::string& node() const override { return settings_.node; }
  std::unique_ptr<admin::ClusterView> cluster_view() const override;
  std::optional<uint64_t> count_in_broker() const override;
  Result<std::string> answer(std::string_view query, const BeforeAction& before_action) const override;

  // These return whether the broker has confirmed the change.
  bool apply_control(const std::string& component, engine::ControlChange::Kind kind) const;
  bool cancel(const engine::CopySelection& selection) const;
  // Applies the action to messages that any node stored before it joined.
  std::vector<engine::ActionResult> apply_where_stored(const engine::Action& action,
                                                       std::span<const engine::CopySelection> selections) const;

 private:
  template <typename T, typename Task>
  std::optional<T> ask_store(Duration timeout, Task task) const;

  const Settings& settings_;
  net::Loop& loop_;
  PeerHandler handler_;
  mutable PeerClient peers_;
  BrokerStore* store_ = nullptr;
};

}  // namespace safegate::cluster
