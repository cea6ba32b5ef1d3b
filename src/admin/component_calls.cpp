// The calls that show, stop and start components.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/call.h"
#include "admin/destination_calls.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

constexpr Rights kSeeComponents = kReadMessages | kControl;

std::optional<Answer> refuse_component(const config::Graph& graph, const Call& call, Rights needed) {
  const config::Component* component = graph.find(call.subject);
  if (component != nullptr && component->duty != config::Duty::chooser) {
    return refuse_in(*call.user, needed, component->state.locker);
  }
  return error_answer(404,
                      unknown_name("component", call.subject, components_open_to(*call.user, needed, graph)).message);
}

engine::Totals sampled_totals(const Services& services) {
  engine::Totals totals = services.archive().totals();
  // A sum over nodes would leap whenever one came back.
  services.throughput.sample(now(), services.survey != nullptr ? services.own_archive.totals() : totals);
  return totals;
}

Json period_json(const Throughput& throughput, std::string_view component, size_t points, size_t minutes) {
  Throughput::Counts all;
  std::vector<uint64_t> sent;
  std::vector<uint64_t> failed;
  for (const Throughput::Counts& counts : throughput.series(component, points, minutes)) {
    all.sent += sent.emplace_back(counts.sent);
    all.failed += failed.emplace_back(counts.failed);
  }
  return {{"sent", all.sent},
          {"failed", all.failed},
          {"step_seconds", minutes * (Throughput::kStep / 1s)},
          {"sent_series", sent},
          {"failed_series", failed}};
}

Json component_json(const Services& services, const config::Component& component, const engine::Totals& totals) {
  const auto found = totals.components.find(component.name);
  const engine::ComponentTotals counts = found == totals.components.end() ? engine::ComponentTotals{} : found->second;
  const bool is_filter = component.duty == config::Duty::filter;
  const bool is_output = component.role == config::Role::output && !is_filter;
  return {{"name", component.name},
          {"id", component.id},
          {"kind", is_output   ? "output"
                   : is_filter ? "filter"
                               : "input"},
          {"locker", {{"id", component.state.locker.id}, {"name", component.state.locker.name}}},
          {"type", component.type},
          {"state", services.control.stopped(component.name) ? "stopped" : "running"},
          {"breaker", name_of_breaker(services.control.breaker_of(component.name))},
          {"queued", counts.queued},
          {"sent", counts.sent},
          {"errors", counts.errors},
          {"failed_queue", counts.failed_queue},
          {"failed_archive", counts.failed_archive},
          {"failed_total", counts.failed_total},
          {"failed_since_reset", counts.failed_since_reset},
          {"continues_on_success", is_output && !component.onward.empty()},
          {"continues_on_failure", !component.on_failure.empty()},
          {"throughput",
           {{"hour", period_json(services.throughput, component.name, 60, 1)},
            {"day", period_json(services.throughput, component.name, 96, 15)}}}};
}

}  // namespace

Answer list_components(const Services& services, const Call& call) {
  const auto graph = services.control.graph();
  const engine::Totals totals = sampled_totals(services);
  Json items = Json::array();
  for (const std::string_view name : components_open_to(*call.user, kSeeComponents, *graph)) {
    items.push_back(component_json(services, *graph->find(name), totals));
  }
  return list_answer(std::move(items));
}

Answer get_component(const Services& services, const Call& call) {
  const auto graph = services.control.graph();
  const config::Component* component = graph->find(call.subject);
  if (const auto refusal = refuse_component(*graph, call, kSeeComponents)) return *refusal;
  return data_answer(component_json(services, *component, sampled_totals(services)));
}

Answer switch_component(const Services& services, const Call& call, engine::Switch::Kind kind) {
  constexpr std::string_view kVerbs[] = {"stop", "start", "reset-counts"};
  const auto graph = services.control.graph();
  const config::Component* component = graph->find(call.subject);
  if (const auto refusal = refuse_component(*graph, call, kControl)) return *refusal;
  if (const Status flipped = services.control.flip(component->name, kind); !flipped) {
    return error_answer(503, flipped.error().message);
  }
  log::info("admin: {} {}, by {}", kVerbs[static_cast<size_t>(kind)], component->name, call.user->name);
  return data_answer(component_json(services, *component, sampled_totals(services)));
}

}  // namespace safegate::admin
