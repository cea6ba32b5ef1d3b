#include "cluster/peers/peer_handler.h"

#include <algorithm>

#include "engine/selection.h"

namespace safegate::cluster {
namespace {

void add_held(const std::vector<engine::Backlog>& held, engine::Totals& totals) {
  for (const engine::Backlog& lane : held) {
    totals.pending += lane.copies;
    totals.components[lane.output].queued += lane.copies;
    if (!lane.sender.empty()) totals.senders[lane.sender].pending += lane.copies;
    totals.oldest_pending = std::min(totals.oldest_pending.value_or(WallTime::max()), lane.oldest_arrival);
  }
}

void search_own(const PeerHandler& handler, const PeerQuery& query, PeerReply& reply) {
  const auto own = query.cursors.find(handler.node);
  const std::string_view cursor = own == query.cursors.end() ? std::string_view() : own->second;
  if (cursor == kSearchOver || !query.filter) return;
  Result<engine::SearchPage> page = handler.reader.search(*query.filter, cursor, query.limit, query.time_budget);
  if (!page) {
    reply.error = page.error().message;
    return;
  }
  for (const Message& message : page->messages)
    reply.found.emplace_back(message.root().id, message.root().identity.key);
  reply.positions = std::move(page->positions);
  reply.next = std::move(page->next);
}

std::optional<PartialMessage> own_part(const engine::MessageReader& reader, const PeerQuery& query,
                                       const MessageId& id) {
  const bool reads_text = query.filter && query.filter->text;
  std::optional<Message> message = reader.find(id, reads_text ? engine::ReadDepth::whole : query.depth);
  if (!message) return std::nullopt;
  if (reads_text) engine::cut_to_excerpts(*message, *query.filter->text);
  PartialMessage part;
  for (const Copy& copy : message->copies) {
    // A search meets each of a cluster's copies on its own.
    part.matches.push_back(query.filter && (!id.is_external() || engine::may_select_through(*query.filter, copy)));
  }
  part.message = std::move(*message);
  return part;
}

// Every node is asked, and only one that has a message may say anything of it but that it is not found.
std::vector<engine::ActionResult> apply_for_peer(const PeerHandler& handler, const PeerQuery& query,
                                                 const admin::Cluster::BeforeAction& before_action) {
  using Kind = engine::ActionResult::Kind;
  std::vector<MessageId> own;
  for (const engine::CopySelection& selection : query.selections) {
    if (handler.reader.find(selection.id, engine::ReadDepth::without_bodies)) own.push_back(selection.id);
  }
  const Status allowed = own.empty() ? Status(Ok{}) : before_action(query.action, own);
  if (allowed) return handler.apply(query.action, query.selections);
  std::vector<engine::ActionResult> results;
  for (const engine::CopySelection& selection : query.selections) {
    results.push_back({std::ranges::count(own, selection.id) > 0 ? Kind::unavailable : Kind::not_found,
                       "On " + handler.node + ": " + allowed.error().message});
  }
  return results;
}

}  // namespace

PeerReply PeerHandler::handle(const PeerQuery& query, const admin::Cluster::BeforeAction& before_action) const {
  PeerReply reply{node, run};
  switch (query.topic) {
    case PeerQuery::Topic::totals:
      reply.totals = reader.totals();
      add_held(held(engine::BacklogOrder::by_destination), reply.totals);
      break;
    case PeerQuery::Topic::backlogs:
      reply.backlogs = held(query.order);
      std::erase_if(reply.backlogs,
                    [&](const engine::Backlog& row) { return row.key.empty() || row.key < query.range.from; });
      std::ranges::move(reader.backlogs(query.order, query.range), std::back_inserter(reply.backlogs));
      break;
    case PeerQuery::Topic::output_backlogs:
      reply.output_backlogs = reader.output_backlogs();
      for (const engine::Backlog& lane : held(engine::BacklogOrder::by_destination)) {
        reply.output_backlogs.push_back({.output = lane.output,
                                         .copies = lane.copies,
                                         .oldest_arrival = lane.oldest_arrival,
                                         .sender = lane.sender});
      }
      break;
    case PeerQuery::Topic::error_groups:
      reply.error_groups = reader.error_groups();
      break;
    case PeerQuery::Topic::alerts:
      reply.alerts = control.alerts();
      break;
    case PeerQuery::Topic::destinations:
      reply.destinations = control.destinations(query.range);
      break;
    case PeerQuery::Topic::flows:
      reply.flows = control.flows(query.range);
      break;
    case PeerQuery::Topic::search:
      search_own(*this, query, reply);
      break;
    case PeerQuery::Topic::copies:
      for (const engine::CopySelection& selection : query.selections) {
        if (std::optional<PartialMessage> part = own_part(reader, query, selection.id))
          reply.parts.push_back(std::move(*part));
      }
      break;
    case PeerQuery::Topic::action:
      reply.results =
          before_action ? apply_for_peer(*this, query, before_action) : apply(query.action, query.selections);
      break;
  }
  return reply;
}

}  // namespace safegate::cluster
