#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "app/alerts/evaluator.h"
#include "app/alerts/record.h"

namespace safegate::app {

// Judges some of a record's alerts, and keeps their changes until the record has them. It reads no clock or store. The
// AlertMonitor owns it, and calls it on its own thread.
class AlertTracker {
 public:
  explicit AlertTracker(std::function<bool(const admin::Alert&)> judges) : judges_(std::move(judges)) {}

  // Starts over from the record if that is not as this tracker last saw or left it.
  void follow(const AlertRecord& record);
  // The next follow() starts over, whatever the record has.
  void forget() { recorded_.reset(); }
  // Logs each change.
  void update(const AlertSettings& settings, const GatewaySnapshot& seen);

  bool has_changes() const { return !changes_.empty(); }
  void add_changes_to(AlertRecord& record) const;
  // The record has been stored with the changes.
  void note_stored(const AlertRecord& record);

  std::vector<admin::Alert> raised() const { return evaluator_.raised(); }

 private:
  AlertRecord part_of(const AlertRecord& record) const;

  const std::function<bool(const admin::Alert&)> judges_;
  AlertEvaluator evaluator_;
  std::vector<admin::Alert> changes_;
  // The encoded part of the record that the changes are to.
  std::optional<std::string> recorded_;
};

}  // namespace safegate::app
