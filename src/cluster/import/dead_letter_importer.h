#pragma once

#include "cluster/import/checkpoint.h"
#include "cluster/import/transfer.h"

namespace safegate::cluster {

// Puts into the log the batches that the broker has moved out of the work queues, under a policy's message-ttl or
// delivery-limit. The Replica owns it; call it only on the first shard's thread.
class DeadLetterImporter {
 public:
  explicit DeadLetterImporter(const ImportContext& context)
      : loop_(context.replica.loop), checkpoint_(context, "import/dead-letters") {}

  // Call this about ten times a second while the node leads, and stop() when it no longer does.
  void tick();
  void stop();

 private:
  Status convert(std::string&& bytes, std::vector<Entry>& entries) const;

  const LoopContext& loop_;
  Checkpoint checkpoint_;
  Transfer transfer_{loop_, checkpoint_};
  // It is kNever while a transfer is under way.
  Instant start_at_;
};

}  // namespace safegate::cluster
