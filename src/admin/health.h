#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "admin/handlers.h"

// The one definition of health, which the API, the command line and the console show. A HealthView is a local of one
// handler, and only that handler's thread may use it.
namespace safegate::admin {

inline constexpr Rights kSeeHealth = kReadMessages | kControl;

// Attempts are hanging once none of them has ended for this long.
inline constexpr Duration kHangingAfter = 5s;

// Where several of these states hold, the one that is latest in the list is shown.
enum class Health : uint8_t { healthy, hanging, failing, discarding, paused, stopped };
std::string_view name_of_health(Health health);
std::string_view name_of_breaker(engine::BreakerState state);

inline bool is_open(engine::BreakerState state) { return state >= engine::BreakerState::open; }
inline bool is_hanging(const engine::LaneHealth& lane) {
  return lane.in_flight > 0 && lane.silent_for >= kHangingAfter;
}

// The health of a destination or a component, over all its lanes. It points into the HealthView that made it.
struct HealthSummary {
  Health health = Health::healthy;
  uint32_t in_flight = 0;
  // The lane that failed last, or null.
  const engine::LaneHealth* last_failed = nullptr;
};

// The gateway's health at one moment, as far as one user may see it.
class HealthView {
 public:
  using Destinations = std::map<std::string, engine::DestinationState, std::less<>>;

  // The services and the user must outlive it.
  HealthView(const Services& services, const User& user);
  // With only some of the destinations, it says nothing sure of a component. `backlogs` gives those of the same
  // destinations, and is called only if they are needed.
  HealthView(const Services& services, const User& user, std::vector<engine::DestinationState> destinations,
             const std::function<std::vector<engine::Backlog>()>& backlogs);
  HealthView(const HealthView&) = delete;

  // The process forgets a destination whose messages all wait for later, and then their last failure tells of its
  // health. The user must be allowed to see the backlog. It does not change the health of a component.
  void add_waiting_failure(const engine::Backlog& backlog);

  const config::Graph& graph() const { return *graph_; }
  // Each destination has only the lanes of outputs that the user may see. Lanes without a destination are under the
  // empty origin. All senders share the lanes of http-safe, so a user who may not see every sender gets lanes that are
  // made from the backlogs which that user may see.
  const Destinations& destinations() const { return destinations_; }
  // Reports whether to list the destination for this user even if it has no backlog.
  bool shows(const engine::DestinationState& destination) const;

  HealthSummary of_destination(std::string_view origin) const;
  HealthSummary of_component(std::string_view name) const;
  // As at a destination, it has only the breakers of senders whose messages the user may see there.
  engine::BreakerSummary breakers_of(std::string_view component) const;

  // Returns the text of the lane's latest failure, or null if the user may not read it. last_error_time() is null only
  // if the lane is.
  static Json last_error(const engine::LaneHealth* lane);
  static Json last_error_time(const engine::LaneHealth* lane);

 private:
  void replace_shared_lanes(const std::vector<engine::Backlog>& backlogs);
  void forget_passing_failures(const std::function<std::vector<engine::Backlog>()>& backlogs);
  void add_fixed_destinations();

  const Services& services_;
  const User& user_;
  const std::shared_ptr<const config::Graph> graph_;
  const engine::AccessScope scope_;
  const bool sees_everything_;
  Destinations destinations_;
  TextMap<HealthSummary> outputs_;
};

// health_handlers.cpp
ApiResponse get_problems(const Services& services, const ApiRequest& request);

}  // namespace safegate::admin
