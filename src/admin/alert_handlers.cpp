#include "admin/alert_handlers.h"

#include <nlohmann/json.hpp>

#include "admin/access.h"

namespace safegate::admin {

Json alert_json(const Alert& alert) {
  return {{"name", alert.name()},
          {"component", alert.component.empty() ? Json() : Json(alert.component)},
          {"sender", alert.sender.empty() ? Json() : Json(alert.sender)},
          {"node", alert.node.empty() ? Json() : Json(alert.node)},
          {"level", alert.level_name()},
          {"state", alert.state_name()},
          {"since", format_rfc3339(alert.since)},
          {"text", alert.text}};
}

bool may_see_alert(const User& user, const config::Graph& graph, const Alert& alert) {
  constexpr Rights kNeeded = kReadMessages | kControl;
  if (!alert.sender.empty()) return may_for_sender(user, kNeeded, graph, alert.sender);
  return alert.component.empty() || may_at(user, kNeeded, graph, alert.component);
}

ApiResponse list_alerts(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  Json items = Json::array();
  for (const Alert& alert : services.alerts()) {
    if (may_see_alert(*request.user, *graph, alert)) items.push_back(alert_json(alert));
  }
  return list_response(std::move(items));
}

}  // namespace safegate::admin
