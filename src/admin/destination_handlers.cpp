#include "admin/destination_handlers.h"

#include <map>
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/health.h"
#include "admin/pager.h"
#include "admin/query.h"
#include "admin/request_bodies.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

using DestinationRows = std::map<std::string, KeyRows<engine::DestinationState>>;

// Reads the destinations of a range, with only the backlogs that the user may see.
DestinationRows read_destination_rows(const Services& services, const User& user, const engine::KeyRange& range) {
  const auto key_of = [](const engine::DestinationState& state) { return state.origin; };
  DestinationRows rows = join_by_key(services.destinations(range), key_of,
                                     services.reader().backlogs(engine::BacklogOrder::by_destination, range), range);
  const auto graph = services.control.graph();
  for (auto& [origin, row] : rows) {
    std::erase_if(row.backlogs, [&](const engine::Backlog& backlog) {
      return backlog.copies == 0 || !may_at(user, kSeeHealth, *graph, backlog.output, backlog.sender);
    });
  }
  return rows;
}

std::vector<engine::DestinationState> states_in(const DestinationRows& rows) {
  std::vector<engine::DestinationState> states;
  for (const auto& [origin, row] : rows) states.push_back(row.state.value_or(engine::DestinationState{origin}));
  return states;
}

std::vector<engine::Backlog> backlogs_in(const DestinationRows& rows) {
  std::vector<engine::Backlog> backlogs;
  for (const auto& [origin, row] : rows) backlogs.insert(backlogs.end(), row.backlogs.begin(), row.backlogs.end());
  return backlogs;
}

// Some destinations, as far as one user may see them.
class DestinationList {
 public:
  // The rows must outlive it.
  DestinationList(const Services& services, const User& user, const DestinationRows& rows)
      : rows_(rows),
        view_(services, user, states_in(rows), [&] { return backlogs_in(rows); }),
        may_control_(may_everywhere(user, kControl, view_.graph())) {
    for (const auto& [origin, row] : rows) {
      for (const engine::Backlog& backlog : row.backlogs) view_.add_waiting_failure(backlog);
    }
  }

  bool is_listed(const std::string& origin) const {
    return !rows_.at(origin).backlogs.empty() || view_.shows(view_.destinations().at(origin));
  }
  bool is_healthy(const std::string& origin) const { return view_.of_destination(origin).health == Health::healthy; }

  Json json_of(const std::string& origin) const {
    std::map<std::string, uint64_t> by_output;
    uint64_t copies = 0;
    WallTime oldest = WallTime::max();
    for (const engine::Backlog& backlog : rows_.at(origin).backlogs) {
      by_output[backlog.output] += backlog.copies;
      copies += backlog.copies;
      oldest = std::min(oldest, backlog.oldest_arrival);
    }
    const engine::DestinationState& state = view_.destinations().at(origin);
    const HealthSummary summary = view_.of_destination(origin);
    return {{"destination", origin},
            {"health", name_of_health(summary.health)},
            {"backlog", copies},
            {"backlog_by_output", by_output},
            {"oldest_received_at", oldest != WallTime::max() ? Json(format_rfc3339(oldest)) : Json()},
            {"in_flight", summary.in_flight},
            {"troubled", summary.health != Health::healthy},
            {"paused", state.paused},
            {"breaker", name_of_breaker(state.breakers.state)},
            {"last_error", HealthView::last_error(summary.last_failed)},
            {"last_error_at", HealthView::last_error_time(summary.last_failed)},
            {"may_control", may_control_}};
  }

 private:
  const DestinationRows& rows_;
  HealthView view_;
  const bool may_control_;
};

ApiResponse control_destination(const Services& services, const ApiRequest& request, engine::ControlChange::Kind kind) {
  if (!may_everywhere(*request.user, kControl, *services.control.graph())) {
    return error_response(403, "all lockers share a destination, so this needs control in every one");
  }
  const Result<std::string> origin =
      request.path_argument.empty() ? read_destination_body(request.body) : read_origin(request.path_argument);
  if (!origin) return error_response(400, origin.error().message);
  if (const Status applied = services.control.apply_control(*origin, kind); !applied) {
    return error_response(503, applied.error().message);
  }
  log::info("admin: {} {}, by {}", kind == engine::ControlChange::Kind::stop ? "pause" : "resume", *origin,
            request.user->name);
  DestinationRows rows = read_destination_rows(services, *request.user, engine::KeyRange::only(*origin));
  // The nodes of a cluster learn of the change a moment after the broker has confirmed it.
  std::optional<engine::DestinationState>& state = rows[*origin].state;
  if (!state) state = engine::DestinationState{*origin};
  state->paused = kind == engine::ControlChange::Kind::stop;
  return data_response(DestinationList(services, *request.user, rows).json_of(*origin));
}

}  // namespace

std::span<const ParameterInfo> destination_parameters() {
  static const ParameterInfo kAll[] = {{"troubled", "Only those that are, or are not, troubled.", "boolean"},
                                       {"search", "Only those whose origin holds this text, in any letter case."},
                                       search_parameters().last(2).front(),
                                       search_parameters().back()};
  return kAll;
}

ApiResponse list_destinations(const Services& services, const ApiRequest& request) {
  const Result<ListFilter> filter = read_list_filter(request.parameters);
  if (!filter) return error_response(400, filter.error().message);
  Result<Pager> pager = Pager::start(request);
  if (!pager) return error_response(400, pager.error().message);
  while (const std::optional<engine::KeyRange> range = pager->next_range()) {
    const DestinationRows rows = read_destination_rows(services, *request.user, *range);
    const DestinationList list(services, *request.user, rows);
    for (const auto& [origin, row] : rows) {
      if (!pager->visit(origin)) break;
      if (filter->admits(origin) && list.is_listed(origin) && filter->troubled != list.is_healthy(origin)) {
        pager->add(list.json_of(origin));
      }
    }
  }
  return pager->response();
}

ApiResponse pause_destination(const Services& services, const ApiRequest& request) {
  return control_destination(services, request, engine::ControlChange::Kind::stop);
}

ApiResponse resume_destination(const Services& services, const ApiRequest& request) {
  return control_destination(services, request, engine::ControlChange::Kind::start);
}

}  // namespace safegate::admin
