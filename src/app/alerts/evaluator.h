#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "app/alerts/settings.h"
#include "files/poll_status.h"
#include "store/alert_stats.h"

namespace safegate::app {

// How much of its max_stored a sender has used.
struct QuotaUse {
  std::string sender;
  uint64_t stored_bytes = 0;
  uint64_t limit_bytes = 0;
};

// The gateway at one moment.
struct GatewaySnapshot {
  WallTime time;
  store::AlertStats components;
  // The names of the outputs and filters that are stopped.
  std::set<std::string> stopped;
  // The stored bytes leave out history, which gives way to new messages.
  uint64_t stored_bytes = 0;
  uint64_t limit_bytes = 0;
  bool storage_full = false;
  std::vector<QuotaUse> quotas;
  // An input that is stopped does not count as failing.
  std::vector<files::PollStatus> polls;
  // The name of the node whose storage this is, which is empty outside a cluster.
  std::string node;
};

// Decides which alerts are raised. It reads no clock or store, and sends nothing. The AlertMonitor owns it, and calls
// it on its own thread.
class AlertEvaluator {
 public:
  // Goes on from the alerts that were raised before a restart, or by another node.
  explicit AlertEvaluator(const std::vector<admin::Alert>& raised = {});

  // Returns each alert that is raised, goes from warning to alarm, or clears. An alarm stays one until it clears, so a
  // measure that hovers about its threshold is not reported again and again.
  std::vector<admin::Alert> update(const AlertSettings& settings, const GatewaySnapshot& seen);

  // Returns the raised alerts: alarms first, and then the oldest.
  std::vector<admin::Alert> raised() const;

 private:
  using Key = std::pair<admin::Alert::Kind, store::AlertSubject>;
  class Evaluation;

  std::map<Key, admin::Alert> raised_;
  // When each condition began that held at the last check, whether or not it had lasted long enough for an alert.
  std::map<Key, WallTime> began_;
};

}  // namespace safegate::app
