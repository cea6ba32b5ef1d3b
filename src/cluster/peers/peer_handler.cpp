#include "cluster/peers/peer_handler.h"

#include <set>

#include "cluster/replica/records.h"
#include "engine/selection.h"

namespace safegate::cluster {
namespace {

void search_own(const PeerHandler& handler, const PeerQuery& query, PeerReply& reply) {
  const auto own = query.cursors.find(handler.node);
  const std::string_view cursor = own == query.cursors.end() ? std::string_view() : own->second;
  if (cursor == kSearchOver || !query.filter) return;
  if (cursor.empty()) handler.memory.await_held();
  Result<engine::SearchPage> page = handler.reader.search(*query.filter, cursor, query.limit, query.time_budget);
  if (!page) {
    reply.error = page.error().message;
    return;
  }
  for (const Message& message : page->messages) reply.found.push_back(message.root().id);
  reply.positions = std::move(page->positions);
  reply.next = std::move(page->next);
}

store::ListSlice list_own(const PeerHandler& handler, const PeerQuery& query) {
  store::ListSlice slice = store::read_list_slice(handler.folder, query.period, query.limit);
  const std::set<MessageId> known(query.ids.begin(), query.ids.end());
  std::erase_if(slice.copies, [&](const store::ListedCopy& each) { return known.contains(each.position.id); });
  for (store::ListedCopy& each : slice.copies) make_external(each.message);
  return slice;
}

// A message leaves the memory only once it is stored, so the memory is asked first.
std::optional<FoundMessage> find_own(const PeerHandler& handler, const PeerQuery& query, const MessageId& id) {
  std::optional<Message> held = query.filter ? std::nullopt : handler.memory.find_held(id, query.settles);
  const bool reads_text = query.filter && query.filter->text;
  std::optional<Message> message = handler.reader.find(id, reads_text ? engine::ReadDepth::whole : query.depth);
  if (!message) message = std::move(held);
  if (!message) return std::nullopt;
  if (reads_text) engine::cut_to_excerpts(*message, *query.filter->text);
  make_external(*message);
  const bool matches = query.filter && engine::selects_any(*query.filter, *message);
  return FoundMessage{std::move(*message), matches};
}

}  // namespace

PeerReply PeerHandler::handle(const PeerQuery& query) const {
  PeerReply reply{node, run, control.is_leader()};
  switch (query.topic) {
    case PeerQuery::Topic::catch_up:
      break;
    case PeerQuery::Topic::totals:
      reply.held = memory.held_totals();
      reply.totals = reader.totals();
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
    case PeerQuery::Topic::list:
      reply.slice = list_own(*this, query);
      break;
    case PeerQuery::Topic::messages:
      for (const MessageId& id : query.ids) {
        std::optional<FoundMessage> found = find_own(*this, query, id);
        if (found) reply.messages.push_back(std::move(*found));
        reply.is_in_transit |= !found && !query.filter && memory.has_just_published(id);
      }
      break;
  }
  return reply;
}

}  // namespace safegate::cluster
