#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>

#include "cluster/replica/bookmark.h"
#include "simulation/simulation_context.h"

namespace safegate::simulation {

// Returns the copies of the store's pending and failed messages whose first slot is not below `from`.
std::vector<Copy> unfinished_copies(const store::Transaction& txn, uint64_t from = 0);

// Checks that all replicas which have read the log up to one position hold the same. The world owns it.
class ReplicaChecker {
 public:
  explicit ReplicaChecker(SimulationContext& sim) : sim_(sim) {}

  // Call this after each of a replica's transactions.
  void compare(const store::Database& replica, const std::string& node);
  // From now on, a position of the epochs so far may stand for several logs.
  void on_lost_writes() { unsound_until_ = newest_epoch_; }

 private:
  struct Seen {
    std::string node;
    std::set<std::string> rows;
  };

  void compare_rows(const std::set<std::string>& rows, const std::string& node, const cluster::LogPosition& position,
                    bool has_order);
  void trace_changes(std::set<std::string> rows, const std::string& node, const cluster::LogPosition& position);

  SimulationContext& sim_;
  std::map<std::string, std::set<std::string>> traced_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t, bool>, Seen> seen_;
  std::map<std::string, cluster::LogPosition> latest_;
  uint64_t newest_epoch_ = 0;
  uint64_t unsound_until_ = 0;
};

}  // namespace safegate::simulation
