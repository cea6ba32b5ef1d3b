#include "admin/flow_handlers.h"

#include <algorithm>

#include "admin/flow_rights.h"
#include "admin/health.h"
#include "admin/masking.h"
#include "admin/pager.h"
#include "admin/query.h"
#include "admin/request_bodies.h"
#include "base/log.h"
#include "base/rate.h"

namespace safegate::admin {
namespace {

using FlowRows = KeyRows<engine::FlowState>;

std::map<std::string, FlowRows> read_flows(const Services& services, const engine::KeyRange& range) {
  const auto key_of = [](const engine::FlowState& state) { return engine::flow_key(state.owner); };
  return join_by_key(services.flows(range), key_of, services.reader().backlogs(engine::BacklogOrder::by_flow, range),
                     range);
}

FlowRows read_flow(const Services& services, const Owner& owner) {
  const std::string key = engine::flow_key(owner);
  return read_flows(services, engine::KeyRange::only(key))[key];
}

Json rate_json(std::chrono::nanoseconds spacing) {
  if (spacing <= kLiftedSpacing) return {};
  const auto [period, unit] = spacing <= 1s     ? std::pair(1.0, 's')
                              : spacing <= 1min ? std::pair(60.0, 'm')
                                                : std::pair(3600.0, 'h');
  return fmt::format("{:.7g}/{}", period / std::chrono::duration<double>(spacing).count(), unit);
}

// One flow, as far as one user may see it.
class FlowView {
 public:
  // The user and the graph must outlive it.
  FlowView(const User& user, const config::Graph& graph, const Owner& owner, const FlowRows& rows)
      : user_(user),
        graph_(graph),
        state_(rows.state.value_or(engine::FlowState{owner})),
        sees_all_(may_for_flow(user, kSeeHealth, graph, owner)),
        has_state_(rows.state.has_value()) {
    for (const engine::Backlog& backlog : rows.backlogs) {
      if (may_at(user, kSeeHealth, graph, backlog.output, backlog.sender)) add(backlog);
    }
    if (!sees_all_) state_.in_flight = static_cast<uint32_t>(std::min<uint64_t>(state_.in_flight, copies_));
  }

  bool is_listed() const { return copies_ > 0 || (has_state_ && sees_all_); }
  bool is_paused() const { return state_.paused; }
  Health health() const {
    return state_.paused ? Health::paused : is_open(state_.breaker) || failed_at_ ? Health::failing : Health::healthy;
  }

  Json json() const {
    const Owner& owner = state_.owner;
    return {{"sender", owner.sender.empty() ? Json() : Json(owner.sender)},
            {"flow", owner.flow},
            {"health", name_of_health(health())},
            {"backlog", copies_},
            {"oldest_received_at", oldest_ != WallTime::max() ? Json(format_rfc3339(oldest_)) : Json()},
            {"in_flight", state_.in_flight},
            {"troubled", health() != Health::healthy},
            {"paused", state_.paused},
            {"breaker", name_of_breaker(state_.breaker)},
            {"concurrency", state_.limits.concurrency > 0 ? Json(state_.limits.concurrency) : Json()},
            {"rate", rate_json(state_.limits.spacing)},
            {"last_error", error_.empty() ? Json() : Json(mask_userinfo(error_))},
            {"last_error_at", failed_at_ ? Json(format_rfc3339(*failed_at_)) : Json()},
            {"may_control", may_for_flow(user_, kControl, graph_, owner)}};
  }

 private:
  void add(const engine::Backlog& backlog) {
    copies_ += backlog.copies;
    oldest_ = std::min(oldest_, backlog.oldest_arrival);
    if (!backlog.last_failure || (failed_at_ && *failed_at_ > backlog.last_failure->time)) return;
    failed_at_ = backlog.last_failure->time;
    // An error may quote the message.
    error_ = may_at(user_, kReadMessages, graph_, backlog.output, backlog.sender) ? backlog.last_failure->detail : "";
  }

  const User& user_;
  const config::Graph& graph_;
  engine::FlowState state_;
  const bool sees_all_;
  const bool has_state_;
  uint64_t copies_ = 0;
  WallTime oldest_ = WallTime::max();
  std::optional<WallTime> failed_at_;
  std::string error_;
};

std::optional<ApiResponse> refuse_flow(const Services& services, const User& user, const config::Graph& graph,
                                       const Owner& owner) {
  if (!may_for_flow(user, kControl, graph, owner)) {
    return error_response(
        403, owner.sender.empty()
                 ? "all lockers share a flow without a sender, so this needs control in every one"
                 : fmt::format("the user {} lacks control in the locker of the sender {}, or there is no such sender",
                               user.name, in_quotes(owner.sender)));
  }
  if (owner.sender.empty() || graph.senders.contains(owner.sender)) return std::nullopt;
  // A sender that has left the configuration may still have flows that are paused or have a backlog.
  if (const FlowRows rows = read_flow(services, owner); rows.state || !rows.backlogs.empty()) return std::nullopt;
  std::vector<std::string_view> senders;
  for (const auto& [name, sender] : graph.senders) senders.push_back(name);
  std::ranges::sort(senders);
  if (senders.empty()) return error_response(400, "the configuration names no sender; leave sender out");
  return error_response(400, unknown_name("sender", owner.sender, senders).message);
}

ApiResponse control_flow(const Services& services, const ApiRequest& request, engine::ControlChange::Kind kind) {
  const Result<Owner> owner = read_flow_body(request.body);
  if (!owner) return error_response(400, owner.error().message);
  const auto graph = services.control.graph();
  if (const auto refusal = refuse_flow(services, *request.user, *graph, *owner)) return *refusal;
  if (const Status applied = services.control.apply_control(engine::flow_key(*owner), kind); !applied) {
    return error_response(503, applied.error().message);
  }
  const bool pauses = kind == engine::ControlChange::Kind::stop;
  log::info("admin: {} flow {}{}, by {}", pauses ? "pause" : "resume", in_quotes(owner->flow),
            owner->sender.empty() ? "" : " of " + owner->sender, request.user->name);
  FlowRows rows = read_flow(services, *owner);
  // The nodes of a cluster learn of the change a moment after the broker has confirmed it.
  if (!rows.state) rows.state = engine::FlowState{*owner};
  rows.state->paused = pauses;
  return data_response(FlowView(*request.user, *graph, *owner, rows).json());
}

}  // namespace

std::span<const ParameterInfo> flow_parameters() {
  static const ParameterInfo kAll[] = {{"sender", "Only this sender's or, if it is empty, those without a sender."},
                                       {"search", "Only those whose name holds this text, in any letter case."},
                                       {"paused", "Only those that are, or are not, paused.", "boolean"},
                                       {"troubled", "Only those that are, or are not, troubled.", "boolean"},
                                       search_parameters().last(2).front(),
                                       search_parameters().back()};
  return kAll;
}

ApiResponse list_flows(const Services& services, const ApiRequest& request) {
  const Result<ListFilter> filter = read_list_filter(request.parameters);
  if (!filter) return error_response(400, filter.error().message);
  Result<Pager> pager = Pager::start(
      request, filter->sender ? engine::flow_key({*filter->sender, ""}) : std::string(engine::kFlowKeyPrefix));
  if (!pager) return error_response(400, pager.error().message);
  const auto graph = services.control.graph();
  while (const std::optional<engine::KeyRange> range = pager->next_range()) {
    for (const auto& [key, rows] : read_flows(services, *range)) {
      if (!pager->visit(key)) break;
      const Owner owner = engine::owner_of_flow_key(key);
      if (owner.flow.empty() || !filter->admits(owner.flow)) continue;
      const FlowView flow(*request.user, *graph, owner, rows);
      if (!flow.is_listed() || filter->paused == !flow.is_paused()) continue;
      if (filter->troubled != (flow.health() == Health::healthy)) pager->add(flow.json());
    }
  }
  return pager->response();
}

ApiResponse pause_flow(const Services& services, const ApiRequest& request) {
  return control_flow(services, request, engine::ControlChange::Kind::stop);
}

ApiResponse resume_flow(const Services& services, const ApiRequest& request) {
  return control_flow(services, request, engine::ControlChange::Kind::start);
}

}  // namespace safegate::admin
