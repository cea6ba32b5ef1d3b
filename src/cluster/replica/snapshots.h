#pragma once

#include <memory>

#include "cluster/log/replicated_log.h"
#include "cluster/replica/replica_context.h"

namespace safegate::cluster {

class Export;

// Keeps the log short: seals a generation now and then, writes the snapshot that stands for it, and erases the streams
// that are then no longer needed. That is also how what has ended or been deleted leaves the broker. The Replica owns
// it; call it only on the first shard's thread.
class Snapshots {
 public:
  Snapshots(const ReplicaContext& context, ReplicatedLog& log) : context_(context), log_(log) {}

  // Call this now and then while the node leads. `has_entries` says whether the generation has any.
  void tick(bool has_entries);
  // Call this once a seal of this node's is applied, and before any later record is.
  void on_own_seal(uint64_t generation);
  void on_interrupted();

 private:
  Duration period() const;
  bool is_due(bool has_entries) const;
  void write_next(const std::shared_ptr<Export>& source, uint64_t generation, uint64_t bytes);
  void trim();

  const ReplicaContext& context_;
  ReplicatedLog& log_;
  // This rises whenever what is under way is given up.
  uint64_t round_ = 0;
  bool is_writing_ = false;
  bool is_erasing_ = false;
  // What this node has told the index takes a moment to come back.
  Instant rest_until_;
};

}  // namespace safegate::cluster
