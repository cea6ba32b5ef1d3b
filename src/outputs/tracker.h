#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>

#include "config/tracking.h"
#include "engine/output.h"

namespace safegate::outputs {

// The control id that a reply answers. Nothing if the scheme finds none.
std::optional<std::string> answered_id(const config::TrackingScheme& scheme, std::string_view reply);

// Applies an output's tracking scheme to its attempts. All shards share it.
class Tracker {
 public:
  explicit Tracker(const config::Component& output) : scheme_(output.tracking), resends_(output.resends) {}

  const config::TrackingScheme& scheme() const { return *scheme_; }

  // The control id of a body that is about to be sent, which is taken until release(). The error ends the attempt.
  Result<std::string, engine::Outcome> claim(std::string_view body);
  // It adds the id to the outcome's properties.
  void release(const std::string& id, engine::Outcome& outcome);

  // Changes a success into what the code of the copy's own reply calls for.
  void judge(std::string_view reply, const Copy& copy, engine::Outcome& outcome) const;

 private:
  std::shared_ptr<const config::TrackingScheme> scheme_;
  uint32_t resends_;
  std::mutex mutex_;
  std::unordered_set<std::string, TextHash> awaited_;
};

}  // namespace safegate::outputs
