// The handler that lists everything that is wrong.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "admin/access.h"
#include "admin/alert_handlers.h"
#include "admin/flow_rights.h"
#include "admin/health.h"
#include "admin/masking.h"
#include "base/human_readable.h"

namespace safegate::admin {
namespace {

constexpr size_t kMaxProblemsOfAKind = 100;
// Choosing a leader takes a moment, which is no problem.
constexpr Duration kTimeToChooseALeader = 1s, kLeaderPollPeriod = 25ms;

struct Problem {
  // The kinds are listed gravest first.
  enum class Kind : uint8_t {
    storage_full,
    no_leader,
    audit_failing,
    discarding,
    unanswered,
    stopped,
    failing,
    breaker_open,
    hanging,
    paused,
    flows_paused,
    error_queue,
    reload_failed,
    alert
  };
  static constexpr std::string_view kNames[] = {
      "storage_full", "no_leader", "audit_failing", "discarding",   "unanswered",  "stopped",       "failing",
      "breaker_open", "hanging",   "paused",        "flows_paused", "error_queue", "reload_failed", "alert"};

  Kind kind = Kind::alert;
  std::string component;
  std::string destination;
  std::string text;
  std::optional<WallTime> since;
  std::optional<uint64_t> count;
  uint16_t status = 0;
  Json error;
};

Json problem_json(const Problem& problem) {
  const auto unless_empty = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  return {{"kind", Problem::kNames[static_cast<size_t>(problem.kind)]},
          {"component", unless_empty(problem.component)},
          {"destination", unless_empty(problem.destination)},
          {"text", problem.text},
          {"since", problem.since ? Json(format_rfc3339(*problem.since)) : Json()},
          {"count", problem.count ? Json(*problem.count) : Json()},
          {"status", problem.status != 0 ? Json(problem.status) : Json()},
          {"error", problem.error}};
}

// Returns nothing for a gateway without named senders, where a breaker holds for all messages.
std::string for_whom(const engine::BreakerSummary& breakers, const config::Graph& graph) {
  if (graph.senders.empty()) return {};
  std::string names;
  for (const std::string& sender : breakers.open_for) {
    names += (names.empty() ? " for " : ", ") + (sender.empty() ? "anonymous senders" : sender);
  }
  return names;
}

// A node that is out of touch cannot tell, and reports the broker instead.
bool lacks_leader(const Cluster& cluster) {
  for (const Instant deadline = now() + kTimeToChooseALeader; now() < deadline;) {
    const std::optional<Cluster::Members> members = cluster.members();
    if (!members || !members->leader.empty()) return false;
    std::this_thread::sleep_for(kLeaderPollPeriod);
  }
  return true;
}

// Finds the problems that one user may see.
class ProblemFinder {
 public:
  ProblemFinder(const Services& services, const User& user)
      : services_(services), user_(user), view_(services, user), totals_(services.reader().totals()) {
    for (const auto& [origin, destination] : view_.destinations()) {
      for (const engine::LaneHealth& lane : destination.lanes) look_at_lane(lane);
      if (view_.shows(destination)) look_at_destination(destination);
    }
    for (const std::string_view name : components_open_to(user, kSeeHealth, view_.graph())) {
      look_at_component(*view_.graph().find(name));
    }
    look_at_flows();
    if (totals_.error > 0) look_at_error_queue();
    look_at_alerts();
    look_at_gateway();
  }

  std::vector<Problem> problems;

 private:
  using Kind = Problem::Kind;

  void look_at_lane(const engine::LaneHealth& lane) {
    const std::string subject =
        lane.origin.empty() ? "at " + lane.output : fmt::format("from {} to {}", lane.output, lane.origin);
    if (is_hanging(lane)) {
      problems.push_back(
          {Kind::hanging, lane.output, lane.origin,
           fmt::format("No attempt {} has ended for {}, with {} in flight.", subject,
                       human_duration(std::chrono::floor<std::chrono::seconds>(lane.silent_for)), lane.in_flight),
           lane.silent_since, lane.in_flight});
    }
    if (!lane.failing()) return;
    const bool discards = lane.discarded > 0;
    problems.push_back({discards ? Kind::discarding : Kind::failing, lane.output, lane.origin,
                        discards ? fmt::format("Attempts {} are failing, and it has discarded {}.", subject,
                                               counted(lane.discarded, "message"))
                                 : fmt::format("The latest attempt {} failed.", subject),
                        lane.failing_since, discards ? lane.discarded : lane.failures, lane.last_status,
                        HealthView::last_error(&lane)});
  }

  void look_at_destination(const engine::DestinationState& destination) {
    const std::string& origin = destination.origin;
    if (destination.paused) {
      problems.push_back({Kind::paused, "", origin, fmt::format("Nothing is sent to {}. It is paused.", origin)});
    }
    if (is_open(destination.breakers.state)) {
      problems.push_back({Kind::breaker_open, "", origin,
                          fmt::format("The breaker of {} is open{}, so only probes are sent to it.", origin,
                                      for_whom(destination.breakers, view_.graph()))});
    }
  }

  void look_at_component(const config::Component& component) {
    const std::string& name = component.name;
    if (const engine::BreakerSummary breakers = view_.breakers_of(name); is_open(breakers.state)) {
      problems.push_back({Kind::breaker_open, name, "",
                          fmt::format("The breaker of {} is open{}, so it sends only probes.", name,
                                      for_whom(breakers, view_.graph()))});
    }
    if (!services_.control.stopped(name)) return;
    if (component.role == config::Role::input) {
      problems.push_back({Kind::stopped, name, "", fmt::format("The input {} is stopped.", name)});
      return;
    }
    const auto counts = totals_.components.find(name);
    const uint64_t queued = counts == totals_.components.end() ? 0 : counts->second.queued;
    problems.push_back({Kind::stopped, name, "",
                        fmt::format("The {} {} is stopped, with {} waiting.",
                                    component.category == config::OutputCategory::filter ? "filter" : "output", name,
                                    counted(queued, "message")),
                        std::nullopt, queued});
  }

  // Every node of a cluster knows each pause, so the others need not be asked.
  void look_at_flows() {
    const uint64_t paused = std::ranges::count_if(services_.control.flows({}), [&](const engine::FlowState& flow) {
      return flow.paused && may_for_flow(user_, kSeeHealth, view_.graph(), flow.owner);
    });
    if (paused == 0) return;
    problems.push_back({Kind::flows_paused, "", "",
                        fmt::format("{} {} paused.", counted(paused, "flow"), paused == 1 ? "is" : "are"), std::nullopt,
                        paused});
  }

  void look_at_error_queue() {
    std::map<std::string, engine::ErrorGroup> by_component;
    for (const engine::ErrorGroup& group : services_.reader().error_groups()) {
      if (!may_at(user_, kSeeHealth, view_.graph(), group.component, group.sender)) continue;
      engine::ErrorGroup& sum = by_component[group.component];
      sum.copies += group.copies;
      sum.first_failure = std::min(sum.first_failure, group.first_failure);
      if (group.last_failure < sum.last_failure) continue;
      sum.last_failure = group.last_failure;
      sum.detail = may_at(user_, kReadMessages, view_.graph(), group.component, group.sender) ? group.detail : "";
    }
    for (const auto& [name, sum] : by_component) {
      problems.push_back({Kind::error_queue, name, "",
                          fmt::format("The Error Queue has {} from {}.", counted(sum.copies, "message"), name),
                          sum.first_failure, sum.copies, 0,
                          sum.detail.empty() ? Json() : Json(mask_userinfo(sum.detail))});
    }
  }

  void look_at_alerts() {
    for (const Alert& alert : services_.alerts()) {
      // Alerts of these kinds are already listed as problems of their own, which do not wait for a threshold.
      if (alert.kind == Alert::Kind::stopped || alert.kind == Alert::Kind::error_queue ||
          alert.kind == Alert::Kind::polling)
        continue;
      if (!may_see_alert(user_, view_.graph(), alert)) continue;
      problems.push_back({Kind::alert, alert.component, "", alert.text, alert.since});
    }
  }

  // This must run last, since only then is it known which nodes have not answered.
  void look_at_gateway() {
    if (services_.control.storage_full()) {
      problems.push_back({Kind::storage_full, "", "", "Storage is full, and intake answers 503."});
    }
    if (const std::optional<Error> failure = services_.audit.failure()) {
      problems.push_back({Kind::audit_failing, "", "", "The audit trail cannot be written, so changes are refused.",
                          std::nullopt, std::nullopt, 0, user_.is_superuser ? Json(failure->message) : Json()});
    }
    if (const std::optional<ReloadResult> reload = services_.control.last_reload(); reload && !reload->ok) {
      // The mistakes quote the file, which has every locker's settings.
      const bool shows_config_error = user_.is_superuser && !reload->messages.empty();
      problems.push_back({Kind::reload_failed, "", "",
                          "The last reload failed, so the configuration from before it is still in force.",
                          reload->time, reload->messages.size(), 0,
                          shows_config_error ? Json(reload->messages.front()) : Json()});
    }
    if (services_.cluster_view != nullptr) look_at_cluster(*services_.cluster_view);
  }

  void look_at_cluster(const ClusterView& view) {
    if (lacks_leader(*services_.control.cluster()))
      problems.push_back({Kind::no_leader, "", "", "No node leads, so messages that wait are not sent."});
    const std::vector<std::string> unanswered = view.unanswered();
    for (const std::string& name : unanswered) {
      problems.push_back({Kind::unanswered, "", "",
                          fmt::format("There is no answer from {}, so other problems may be missing.", name)});
    }
    // A peer that does not answer has not told its name, so it may be any of these.
    if (!unanswered.empty()) return;
    for (const std::string& name : view.unreached_nodes()) {
      problems.push_back(
          {Kind::unanswered, "", "",
           fmt::format("cluster.peers lacks the node {}, so its history and counts are missing.", name)});
    }
  }

  const Services& services_;
  const User& user_;
  const HealthView view_;
  const engine::Totals totals_;
};

}  // namespace

ApiResponse get_problems(const Services& services, const ApiRequest& request) {
  std::vector<Problem> problems = std::move(ProblemFinder(services, *request.user).problems);
  // Within a kind, components with very many problems go last, so that the destinations which senders name to `forward`
  // cannot crowd out another output.
  TextMap<size_t> by_component;
  for (const Problem& problem : problems) ++by_component[problem.component];
  std::ranges::stable_sort(problems, {}, [&](const Problem& problem) {
    return std::pair(problem.kind, by_component[problem.component] > kMaxProblemsOfAKind);
  });
  Json items = Json::array();
  std::map<Problem::Kind, size_t> listed;
  for (const Problem& problem : problems) {
    if (++listed[problem.kind] <= kMaxProblemsOfAKind) items.push_back(problem_json(problem));
  }
  const size_t omitted = problems.size() - items.size();
  return data_response({{"ok", problems.empty()}, {"problems", std::move(items)}, {"omitted", omitted}});
}

}  // namespace safegate::admin
