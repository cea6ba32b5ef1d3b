#include "cluster/peers/peer_protocol.h"

#include "cluster/wire_format.h"
#include "store/counters.h"

namespace safegate::cluster {

void fields(auto& io, Property& property) { io(property.name, property.value); }
void fields(auto& io, engine::AccessScope& scope) { io(scope.components, scope.senders); }
void fields(auto& io, engine::SearchPage::Position& place) { io(place.time, place.after); }

void fields(auto& io, engine::FlowState& state) {
  io.choice(state.breaker, up_to(engine::BreakerState::probing));
  auto spacing = state.limits.spacing.count();
  io(state.owner.sender, state.owner.flow, state.paused, state.in_flight, state.limits.concurrency, spacing);
  // An encoder's value may be constant.
  if (spacing != state.limits.spacing.count()) state.limits.spacing = std::chrono::nanoseconds(spacing);
}

void fields(auto& io, admin::Alert& alert) {
  io.choice(alert.kind, admin::Alert::kNames.size());
  io.choice(alert.level, admin::Alert::kLevelNames.size());
  io(alert.component, alert.since, alert.text, alert.sender, alert.node);
}

void fields(auto& io, engine::LaneHealth& lane) {
  io(lane.output, lane.origin, lane.failures, lane.failing_since, lane.discarded, lane.last_error, lane.last_status,
     lane.last_error_time, lane.last_success, lane.in_flight, lane.silent_since, lane.silent_for, lane.is_polling);
}

void fields(auto& io, engine::DestinationState& state) {
  io.choice(state.breakers.state, up_to(engine::BreakerState::probing));
  io(state.origin, state.paused, state.lanes, state.breakers.open_for);
}

void fields(auto& io, engine::ComponentTotals& totals) {
  for (const auto field : store::kComponentFields) io(totals.*field);
}

void fields(auto& io, engine::SenderTotals& totals) {
  io(totals.pending, totals.errors, totals.stored_bytes, totals.received);
}

void fields(auto& io, engine::Totals& totals) {
  io(totals.pending, totals.error, totals.finished, totals.errors_expired, totals.oldest_pending, totals.components,
     totals.senders);
}

void fields(auto& io, engine::SearchFilter& filter) {
  io(filter.state, filter.output, filter.sent, filter.queue, filter.cause, filter.destination, filter.since,
     filter.until, filter.text, filter.properties, filter.status, filter.as_of, filter.scope, filter.internal_outputs,
     filter.sender, filter.flow, filter.trace, filter.includes_sources);
}

void fields(auto& io, FoundMessage& found) { io(found.message, found.matches); }

void fields(auto& io, store::ListPeriod& period) { io(period.list, period.from, period.until, period.is_oldest_first); }
void fields(auto& io, store::ListedCopy& each) {
  io(each.position.time, each.position.id, each.position.copy, each.message);
}

void fields(auto& io, PeerQuery& query) {
  io.choice(query.topic, up_to(PeerQuery::Topic::messages));
  io(query.filter, query.cursors, query.limit, query.time_budget, query.ids, query.depth, query.settles);
  io(query.range.from, query.range.limit, query.range.is_one_key, query.period);
}

void fields(auto& io, PeerReply& reply) {
  io(reply.node, reply.run, reply.leads, reply.error, reply.totals, reply.held, reply.alerts, reply.destinations,
     reply.flows, reply.found, reply.positions, reply.next, reply.messages, reply.is_in_transit, reply.slice.period,
     reply.slice.copies);
}

std::string encode_peer_query(const PeerQuery& query) { return encode(query); }
std::optional<PeerQuery> decode_peer_query(std::string_view bytes) { return decode<PeerQuery>(bytes); }
std::string encode_peer_reply(const PeerReply& reply) { return encode(reply); }

std::optional<PeerReply> decode_peer_reply(std::string_view bytes) {
  std::optional<PeerReply> reply = decode<PeerReply>(bytes);
  const auto is_sound = [](const auto& found) { return is_whole(found.message); };
  if (reply && (reply->found.size() != reply->positions.size() || !std::ranges::all_of(reply->messages, is_sound) ||
                !std::ranges::all_of(reply->slice.copies, is_sound)))
    reply.reset();
  return reply;
}

}  // namespace safegate::cluster
