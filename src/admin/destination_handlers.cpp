#include "admin/destination_handlers.h"

#include <map>
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/health.h"
#include "admin/query.h"
#include "admin/request_bodies.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

// The copies that wait for one origin.
struct DestinationBacklog {
  std::map<std::string, uint64_t> by_output;
  uint64_t copies = 0;
  WallTime oldest = WallTime::max();
};

// The destinations that one user may see.
class DestinationList {
 public:
  DestinationList(const Services& services, const User& user)
      : view(services, user), may_control_(may_everywhere(user, kControl, view.graph())) {
    for (const auto& [origin, destination] : view.destinations()) {
      if (view.shows(destination)) rows.try_emplace(origin);
    }
    for (const engine::Backlog& backlog : services.reader().backlogs(engine::BacklogOrder::by_destination, {})) {
      if (backlog.copies == 0 || backlog.key.empty() || !may_at(user, kSeeHealth, view.graph(), backlog.output)) {
        continue;
      }
      DestinationBacklog& row = rows[backlog.key];
      row.by_output[backlog.output] += backlog.copies;
      row.copies += backlog.copies;
      row.oldest = std::min(row.oldest, backlog.oldest_arrival);
    }
  }

  Json json_of(const std::string& origin) {
    static const engine::DestinationState kUnknown;
    const auto found = view.destinations().find(origin);
    const engine::DestinationState& state = found == view.destinations().end() ? kUnknown : found->second;
    const DestinationBacklog& backlog = rows[origin];
    const HealthSummary summary = view.of_destination(origin);
    return {{"destination", origin},
            {"health", name_of_health(summary.health)},
            {"backlog", backlog.copies},
            {"backlog_by_output", backlog.by_output},
            {"oldest_received_at", backlog.copies > 0 ? Json(format_rfc3339(backlog.oldest)) : Json()},
            {"in_flight", summary.in_flight},
            {"troubled", summary.health != Health::healthy},
            {"paused", state.paused},
            {"breaker", name_of_breaker(state.breaker)},
            {"last_error", view.last_error(summary.last_failed)},
            {"last_error_at", HealthView::last_error_time(summary.last_failed)},
            {"may_control", may_control_}};
  }

  const HealthView view;
  std::map<std::string, DestinationBacklog> rows;

 private:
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
  return data_response(DestinationList(services, *request.user).json_of(*origin));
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
  constexpr std::string_view kTruths[] = {"false", "true"};
  std::optional<bool> troubled;
  std::string part;
  Parameters paging;
  for (const auto& [name, text] : request.parameters) {
    if (name == "search") part = to_lower(trim(text));
    if (name == "limit" || name == "cursor") paging.emplace_back(name, text);
    if (name != "troubled") continue;
    const Result<size_t> choice = read_choice(name, text, kTruths);
    if (!choice) return error_response(400, choice.error().message);
    troubled = *choice == 1;
  }
  const Result<SearchRequest> page = read_search(paging);
  if (!page) return error_response(400, page.error().message);
  DestinationList list(services, *request.user);
  auto& rows = list.rows;
  std::erase_if(rows, [&](const auto& each) {
    return to_lower(each.first).find(part) == std::string::npos ||
           (troubled && *troubled == (list.view.of_destination(each.first).health == Health::healthy));
  });
  Json items = Json::array();
  auto row = rows.upper_bound(page->cursor);
  for (; row != rows.end() && items.size() < page->limit; ++row) items.push_back(list.json_of(row->first));
  return list_response(std::move(items), row == rows.end() ? std::string() : std::prev(row)->first);
}

ApiResponse pause_destination(const Services& services, const ApiRequest& request) {
  return control_destination(services, request, engine::ControlChange::Kind::stop);
}

ApiResponse resume_destination(const Services& services, const ApiRequest& request) {
  return control_destination(services, request, engine::ControlChange::Kind::start);
}

}  // namespace safegate::admin
