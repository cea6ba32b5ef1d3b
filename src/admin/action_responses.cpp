#include "admin/action_responses.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/parameters.h"

namespace safegate::admin {

ApiResponse refuse_body(const BadRequest& fault) { return error_response(fault.denied ? 403 : 400, fault.message); }

std::optional<ApiResponse> refuse_redirect(const config::Graph& graph, const User& user, const engine::Action& action) {
  if (action.kind != engine::Action::Kind::redirect) return std::nullopt;
  const config::Component* to = graph.find(action.to);
  if (to != nullptr && to->role == config::Role::output && to->category != config::OutputCategory::chooser) {
    if (scope_of(user, kModifyMessages, graph).has_any_at(to->name)) return std::nullopt;
    return refuse_in(user, kModifyMessages, to->state.locker);
  }
  std::vector<std::string_view> outputs = components_open_to(user, kModifyMessages, graph);
  std::erase_if(outputs, [&](std::string_view name) { return graph.find(name)->role != config::Role::output; });
  return error_response(400, unknown_name("output", action.to, outputs).message);
}

Json notices_about(const QueuedLanes& waiting, const Control& control, const engine::AccessScope& visible) {
  std::set<std::string> notices;
  for (const auto& [output, destination] : waiting.places) {
    if (!visible.has_any_at(output)) continue;
    if (control.stopped(output)) {
      notices.insert(fmt::format("The output {} is stopped, so it sends nothing until it is started.", output));
    }
    if (!destination.empty() && control.stopped(destination)) {
      notices.insert(fmt::format("The destination {} is paused, so it gets nothing until it is resumed.", destination));
    }
  }
  for (const std::string& key : waiting.flows) {
    if (!control.stopped(key)) continue;
    const Owner owner = engine::owner_of_flow_key(key);
    notices.insert(fmt::format("The flow {}{} is paused, so it sends nothing until it is resumed.",
                               in_quotes(owner.flow), owner.sender.empty() ? "" : " of " + owner.sender));
  }
  return notices;
}

}  // namespace safegate::admin
