// The handlers that show, stop and start components.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/handlers.h"
#include "admin/health.h"
#include "base/log.h"
#include "config/schedule.h"

namespace safegate::admin {
namespace {

std::optional<ApiResponse> refuse_component(const config::Graph& graph, const ApiRequest& request, Rights needed) {
  const config::Component* component = graph.find(request.path_argument);
  if (component != nullptr && component->category != config::OutputCategory::chooser) {
    return refuse_in(*request.user, needed, component->state.locker);
  }
  return error_response(
      404, unknown_name("component", request.path_argument, components_open_to(*request.user, needed, graph)).message);
}

// Sums the throughput into `points` intervals of `minutes` each, oldest first.
Json period_json(const std::vector<engine::MinuteCounts>& throughput, size_t points, size_t minutes) {
  engine::MinuteCounts all;
  std::vector<uint64_t> sent(points);
  std::vector<uint64_t> failed(points);
  for (const engine::MinuteCounts& counts : throughput) {
    const size_t points_ago = counts.minutes_ago / minutes;
    if (points_ago >= points) continue;
    sent[points - 1 - points_ago] += counts.sent;
    failed[points - 1 - points_ago] += counts.failed;
    all.sent += counts.sent;
    all.failed += counts.failed;
  }
  return {{"sent", all.sent},
          {"failed", all.failed},
          {"step_seconds", minutes * 60},
          {"sent_series", sent},
          {"failed_series", failed}};
}

// The figures that one request reads once, for all the components that it shows.
struct ComponentStats {
  ComponentStats(const Services& services, const User& caller)
      : user(caller),
        totals(services.reader().totals()),
        throughput(services.control.throughput()),
        view(services, caller) {}

  const User& user;
  const engine::Totals totals;
  TextMap<std::vector<engine::MinuteCounts>> throughput;
  const HealthView view;
};

Json rights_json(const User& user, const state::Locker& locker) {
  Json names = Json::array();
  for (size_t bit = 0; bit < kRightNames.size(); ++bit) {
    if (user.may(static_cast<Rights>(1U << bit), locker.name)) names.push_back(kRightNames[bit]);
  }
  return names;
}

Json schedule_json(const Services& services, const config::Component& component) {
  const std::shared_ptr<const config::Schedule> schedule = config::Schedule::of(component);
  if (!schedule) return nullptr;
  const WallTime next = schedule->next_after(std::chrono::floor<std::chrono::seconds>(wall_now()));
  return {{"cron", schedule->cron.text()},
          {"timezone", schedule->zone.name()},
          {"missed", config::Schedule::kMissedNames[static_cast<size_t>(schedule->missed)]},
          {"next_tick_at", services.control.stopped(component.name) ? Json() : Json(format_rfc3339(next))}};
}

Json component_json(const Services& services, const config::Component& component, ComponentStats& figures) {
  constexpr std::string_view kWhenExhausted[] = {"error", "stop", "discard"};
  const engine::Totals& totals = figures.totals;
  const HealthSummary summary = figures.view.of_component(component.name);
  const std::vector<engine::MinuteCounts>& throughput = figures.throughput[component.name];
  const auto found = totals.components.find(component.name);
  const engine::ComponentTotals counts = found == totals.components.end() ? engine::ComponentTotals{} : found->second;
  const bool is_filter = component.category == config::OutputCategory::filter;
  const bool is_output = component.role == config::Role::output && !is_filter;
  return {
      {"name", component.name},
      {"id", component.id},
      {"kind", is_output   ? "output"
               : is_filter ? "filter"
                           : "input"},
      {"locker", {{"id", component.state.locker.id}, {"name", component.state.locker.name}}},
      {"rights", rights_json(figures.user, component.state.locker)},
      {"type", component.type},
      {"state", services.control.stopped(component.name) ? "stopped" : "running"},
      {"breaker", name_of_breaker(figures.view.breakers_of(component.name).state)},
      {"health", name_of_health(summary.health)},
      {"troubled", summary.health != Health::healthy},
      {"last_error", HealthView::last_error(summary.last_failed)},
      {"last_error_at", HealthView::last_error_time(summary.last_failed)},
      {"received", counts.received},
      {"queued", counts.queued},
      {"sent", counts.sent},
      {"errors", counts.errors},
      {"failed_queue", counts.failed_queue},
      {"failed_archive", counts.failed_archive},
      {"failed_total", counts.failed_total},
      {"failed_since_reset", counts.failed_since_reset},
      {"continues_on_success", is_output && !component.onward.empty()},
      {"continues_on_failure", !component.on_failure.empty()},
      {"retries_exceeded", is_output ? Json(kWhenExhausted[static_cast<size_t>(component.retries_exceeded)]) : Json()},
      {"schedule", schedule_json(services, component)},
      {"throughput", {{"hour", period_json(throughput, 60, 1)}, {"day", period_json(throughput, 96, 15)}}}};
}

}  // namespace

ApiResponse list_components(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  ComponentStats figures(services, *request.user);
  Json items = Json::array();
  for (const std::string_view name : components_open_to(*request.user, kSeeHealth, *graph)) {
    items.push_back(component_json(services, *graph->find(name), figures));
  }
  return list_response(std::move(items));
}

ApiResponse get_component(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  const config::Component* component = graph->find(request.path_argument);
  if (const auto refusal = refuse_component(*graph, request, kSeeHealth)) return *refusal;
  ComponentStats figures(services, *request.user);
  return data_response(component_json(services, *component, figures));
}

ApiResponse control_component(const Services& services, const ApiRequest& request, engine::ControlChange::Kind kind) {
  constexpr std::string_view kVerbs[] = {"stop", "start", "reset-counts"};
  const auto graph = services.control.graph();
  const config::Component* component = graph->find(request.path_argument);
  if (const auto refusal = refuse_component(*graph, request, kControl)) return *refusal;
  if (const Status applied = services.control.apply_control(component->name, kind); !applied) {
    return error_response(503, applied.error().message);
  }
  log::info("admin: {} {}, by {}", kVerbs[static_cast<size_t>(kind)], component->name, request.user->name);
  ComponentStats figures(services, *request.user);
  return data_response(component_json(services, *component, figures));
}

}  // namespace safegate::admin
