#pragma once

#include <functional>
#include <memory>
#include <span>

#include "cluster/log/replicated_log.h"
#include "cluster/replica/local_writer.h"
#include "cluster/replica/replica_context.h"

namespace safegate::cluster {

struct Sweep;

// Takes a node through a restore. Before the snapshot it sets apart what the node has. Once the node has caught up, it
// offers the log what is from outside the epoch, as when a gateway joins with messages on its disk, and erases the
// rest. The Replica owns it; call it only on the first shard's thread.
class Joiner {
 public:
  struct Hooks {
    // Calls back with whether the entries have been applied, whatever their results.
    std::function<void(std::vector<Entry>, std::function<void(bool)>)> propose;
    std::function<void(bool)> hold_dispatch;
    Done on_joined;
  };

  // The writers come in the order of their stores.
  Joiner(const ReplicaContext& context, std::span<const std::unique_ptr<LocalWriter>> writers, Hooks hooks);

  void on_restore(const LogPosition& position);
  // Call this about ten times a second while the node is caught up, and has applied all that it had read by then.
  void tick();
  void on_interrupted();

  bool has_joined() const { return has_joined_; }

 private:
  void erase_dedup_keys_from(const std::string& key);
  void offer_next(const std::shared_ptr<Export>& source, uint64_t offered);
  void sweep(size_t store, const std::shared_ptr<Sweep>& progress);
  void finish();

  const ReplicaContext& context_;
  const std::span<const std::unique_ptr<LocalWriter>> writers_;
  const Hooks hooks_;
  bool has_joined_ = false;
  bool must_offer_ = false;
  // What was stopped before the snapshot added its own stops.
  std::vector<std::string> stopped_;
  bool is_under_way_ = false;
  // This rises whenever what is under way is given up.
  uint64_t round_ = 0;
};

}  // namespace safegate::cluster
