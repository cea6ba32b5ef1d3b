#include "admin/destination_calls.h"

#include <map>
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/masking.h"
#include "admin/orders.h"
#include "admin/query.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

// What the process and the stores know of one origin.
struct DestinationRow {
  engine::DestinationState state;
  std::map<std::string, uint64_t> by_output;
  uint64_t backlog = 0;
  WallTime oldest = WallTime::max();
};

std::map<std::string, DestinationRow> destination_rows(const Services& services, const User& user) {
  constexpr Rights kNeeded = kReadMessages | kControl;
  const auto graph = services.control.graph();
  std::map<std::string, DestinationRow> rows;
  for (const engine::DestinationState& state : services.destinations()) rows[state.origin].state = state;
  for (const engine::Backlog& backlog : services.archive().backlogs()) {
    if (backlog.copies == 0 || !may_at(user, kNeeded, *graph, backlog.output)) continue;
    DestinationRow& row = rows[backlog.origin];
    row.by_output[backlog.output] += backlog.copies;
    row.backlog += backlog.copies;
    row.oldest = std::min(row.oldest, backlog.oldest_arrival);
  }
  // Those of outputs that have no destination.
  rows.erase("");
  // Nothing says whose the others are.
  if (!may_everywhere(user, kNeeded, *graph))
    std::erase_if(rows, [](const auto& row) { return row.second.backlog == 0; });
  return rows;
}

// A failure from before the oldest waiting message arrived says nothing about the present.
bool is_troubled(const DestinationRow& row) {
  const engine::DestinationState& state = row.state;
  return state.paused || state.breaker == engine::BreakerState::open ||
         state.breaker == engine::BreakerState::probing ||
         (!state.last_error.empty() && state.last_error_time >= row.oldest);
}

Json destination_json(const std::string& origin, const DestinationRow& row) {
  const engine::DestinationState& state = row.state;
  const bool has_failed = !state.last_error.empty();
  return {{"destination", origin},
          {"backlog", row.backlog},
          {"backlog_by_output", row.by_output},
          {"oldest_received_at", row.backlog > 0 ? Json(format_rfc3339(row.oldest)) : Json()},
          {"in_flight", state.in_flight},
          {"troubled", is_troubled(row)},
          {"paused", state.paused},
          {"breaker", name_of_breaker(state.breaker)},
          {"last_error", has_failed ? Json(mask_userinfo(state.last_error)) : Json()},
          {"last_error_at", has_failed ? Json(format_rfc3339(state.last_error_time)) : Json()}};
}

Answer switch_destination(const Services& services, const Call& call, engine::Switch::Kind kind) {
  if (!may_everywhere(*call.user, kControl, *services.control.graph())) {
    return error_answer(403, "all lockers share a destination, so this needs control in every one");
  }
  const Result<std::string> origin =
      call.subject.empty() ? read_destination_order(call.body) : read_origin(call.subject);
  if (!origin) return error_answer(400, origin.error().message);
  if (const Status flipped = services.control.flip(*origin, kind); !flipped) {
    return error_answer(503, flipped.error().message);
  }
  log::info("admin: {} {}, by {}", kind == engine::Switch::Kind::stop ? "pause" : "resume", *origin, call.user->name);
  return data_answer(destination_json(*origin, destination_rows(services, *call.user)[*origin]));
}

}  // namespace

std::span<const ParameterInfo> destination_parameters() {
  static const ParameterInfo kAll[] = {{"troubled", "Only those that are, or are not, troubled.", "boolean"},
                                       search_parameters().last(2).front(),
                                       search_parameters().back()};
  return kAll;
}

Answer list_destinations(const Services& services, const Call& call) {
  constexpr std::string_view kTruths[] = {"false", "true"};
  std::optional<bool> troubled;
  for (const auto& [name, text] : call.parameters) {
    if (name != "troubled") continue;
    const Result<size_t> choice = read_choice(name, text, kTruths);
    if (!choice) return error_answer(400, choice.error().message);
    troubled = *choice == 1;
  }
  const Result<Search> page = read_search(call.parameters);
  if (!page) return error_answer(400, page.error().message);
  auto rows = destination_rows(services, *call.user);
  if (troubled) std::erase_if(rows, [&](const auto& each) { return is_troubled(each.second) != *troubled; });
  Json items = Json::array();
  auto row = rows.upper_bound(page->cursor);
  for (; row != rows.end() && items.size() < page->limit; ++row)
    items.push_back(destination_json(row->first, row->second));
  return list_answer(std::move(items), row == rows.end() ? std::string() : std::prev(row)->first);
}

Answer pause_destination(const Services& services, const Call& call) {
  return switch_destination(services, call, engine::Switch::Kind::stop);
}

Answer resume_destination(const Services& services, const Call& call) {
  return switch_destination(services, call, engine::Switch::Kind::start);
}

std::string_view name_of_breaker(engine::BreakerState state) {
  constexpr std::string_view kNames[] = {"off", "closed", "open", "probing"};
  return kNames[static_cast<size_t>(state)];
}

}  // namespace safegate::admin
