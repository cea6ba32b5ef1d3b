// One search over all nodes. Each lists what it has, the lists are merged by time, and each message is then made whole.
#include <algorithm>

#include "cluster/peers/scatter_gather_view.h"
#include "engine/selection.h"

namespace safegate::cluster {
namespace {

using Cursors = std::map<std::string, std::string>;

// Neither separator occurs in a node's name or a store's cursor.
constexpr char kAfterNode = '~', kAfterCursor = '.';

std::optional<Cursors> read_cursors(std::string_view text) {
  Cursors cursors;
  while (!text.empty()) {
    const size_t middle = text.find(kAfterNode), end = text.find(kAfterCursor);
    if (end == text.npos || middle > end) return std::nullopt;
    cursors[std::string(text.substr(0, middle))] = text.substr(middle + 1, end - middle - 1);
    text.remove_prefix(end + 1);
  }
  return cursors;
}

std::string write_cursors(const Cursors& cursors) {
  std::string text;
  for (const auto& [node, cursor] : cursors) text += node + kAfterNode + cursor + kAfterCursor;
  return text;
}

struct SearchHit {
  MessageId id;
  std::string_view node;
};

// Takes from the nodes' lists until it has `limit` messages, and moves their cursors past what it took. It stops early
// where a list ends that has more to come, since that may be newer than the rest.
std::vector<SearchHit> merge_lists(const std::vector<PeerReply>& all, size_t limit, Cursors& cursors) {
  std::vector<size_t> taken(all.size());
  std::vector<SearchHit> listings;
  std::set<MessageId> ids;
  for (bool has_run_out = false; !has_run_out;) {
    std::optional<size_t> newest;
    for (size_t i = 0; i < all.size(); ++i) {
      if (taken[i] == all[i].found.size()) continue;
      if (!newest || all[i].positions[taken[i]].time > all[*newest].positions[taken[*newest]].time) newest = i;
    }
    if (!newest) break;
    const PeerReply& reply = all[*newest];
    const size_t index = taken[*newest];
    const MessageId& id = reply.found[index];
    if (ids.size() >= limit && !ids.contains(id)) break;
    ids.insert(id);
    listings.push_back({id, reply.node});
    cursors[reply.node] = reply.positions[index].after;
    has_run_out = ++taken[*newest] == reply.found.size() && !reply.next.empty();
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (taken[i] < all[i].found.size()) {
      cursors.try_emplace(all[i].node);
    } else {
      cursors[all[i].node] = all[i].next.empty() ? kSearchOver : all[i].next;
    }
  }
  return listings;
}

// A message may be listed on several nodes, and so on several pages. Only the first node's listing counts.
struct MergedMessage {
  std::vector<const Message*> versions;
  std::string_view listing_node;
};

bool selects_only_what_every_node_has(const engine::SearchFilter& filter) {
  return filter.implied_queue() == engine::FailureQueue::error || filter.queue == engine::FailureQueue::failed ||
         filter.state == MessageState::pending;
}

}  // namespace

Result<engine::SearchPage> ScatterGatherView::search(const engine::SearchFilter& filter, std::string_view cursor,
                                                     size_t limit, Duration time_budget) const {
  if (selects_only_what_every_node_has(filter)) {
    if (cursor.empty()) own_.memory.await_held();
    return own_.reader.search(filter, cursor, limit, time_budget);
  }
  // One round may give too few messages, since it drops those that are listed on another page.
  const Instant deadline = now() + time_budget;
  engine::SearchPage found{.next = std::string(cursor)};
  do {
    Result<engine::SearchPage> page = search_once(filter, found.next, limit - found.messages.size(), time_budget);
    if (!page) return page;
    std::ranges::move(page->messages, std::back_inserter(found.messages));
    found.next = std::move(page->next);
    time_budget = deadline - now();
  } while (!found.next.empty() && found.messages.size() < limit && time_budget > 0s);
  return found;
}

Result<engine::SearchPage> ScatterGatherView::search_once(const engine::SearchFilter& filter, std::string_view cursor,
                                                          size_t limit, Duration time_budget) const {
  std::optional<Cursors> cursors = read_cursors(cursor);
  if (!cursors) return Error{"cursor must be the `next` of an earlier page, given with the same filters"};
  // This node searches first, and then the others.
  const std::vector<PeerReply> lists = ask({.topic = PeerQuery::Topic::search,
                                            .filter = filter,
                                            .cursors = *cursors,
                                            .limit = limit,
                                            .time_budget = time_budget / 2});
  for (const PeerReply& reply : lists) {
    if (!reply.error.empty()) return Error{reply.error};
  }
  const std::vector<SearchHit> listings = merge_lists(lists, limit, *cursors);

  PeerQuery for_copies{.topic = PeerQuery::Topic::messages, .filter = filter, .depth = engine::ReadDepth::excerpts};
  std::map<MessageId, MergedMessage> messages;
  for (const SearchHit& listing : listings) {
    if (messages.try_emplace(listing.id).second) for_copies.ids.push_back(listing.id);
  }
  const std::vector<PeerReply> holders = listings.empty() ? std::vector<PeerReply>() : ask(for_copies);
  for (const PeerReply& reply : holders) {
    for (const FoundMessage& found : reply.messages) {
      MergedMessage& merged = messages[found.message.root().id];
      merged.versions.push_back(&found.message);
      if (found.matches && merged.listing_node.empty()) merged.listing_node = reply.node;
    }
  }

  engine::SearchPage page;
  for (const SearchHit& listing : listings) {
    const MergedMessage& gathered = messages[listing.id];
    if (gathered.listing_node != listing.node) continue;
    Message message = latest_of(gathered.versions);
    if (engine::selects_any(filter, message)) page.messages.push_back(std::move(message));
  }
  const auto has_more = [&](const PeerReply& reply) { return cursors->at(reply.node) != kSearchOver; };
  if (std::ranges::any_of(lists, has_more)) page.next = write_cursors(*cursors);
  return page;
}

}  // namespace safegate::cluster
