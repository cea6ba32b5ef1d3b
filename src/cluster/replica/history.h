#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/text.h"
#include "cluster/replica/records.h"
#include "engine/store.h"

namespace safegate::cluster {

// What a shard has done with the messages of the work queues, which only its own node stores. It belongs to one thread
// at a time.
struct History {
  struct Outcomes {
    uint64_t sent = 0;
    uint64_t failed = 0;
  };

  bool empty() const { return messages.empty() && received.empty() && outcomes.empty() && health.empty(); }
  // Adds the counts of a mutation that has been stored.
  void count(const engine::Mutation& mutation);
  // Only the first store's committer may call. It may be called again if its transaction fails.
  void write(store::WriteTransaction& write_txn);

  // The messages that have ended, each as the copies of a mutation.
  std::vector<engine::Mutation> messages;
  // These are by input, by sender and by output.
  TextMap<uint64_t> received;
  TextMap<uint64_t> received_from;
  TextMap<Outcomes> outcomes;
  std::vector<HealthChange> health;
};

}  // namespace safegate::cluster
