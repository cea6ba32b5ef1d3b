#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "engine/flow.h"
#include "engine/message_reader.h"
#include "store/list_slices.h"

// What one node asks another, and the reply. These are plain values that any thread may use.
namespace safegate::cluster {

struct PeerQuery {
  enum class Topic : uint8_t { catch_up, totals, alerts, destinations, flows, search, list, messages };

  Topic topic = Topic::catch_up;
  // The filter of a search. With the topic `messages`, it is tried on each.
  std::optional<engine::SearchFilter> filter;
  // Each node's search cursor, by its name. A node without one starts at the newest message.
  std::map<std::string, std::string> cursors;
  size_t limit = 0;
  Duration time_budget{};
  std::vector<MessageId> ids;
  engine::ReadDepth depth = engine::ReadDepth::without_bodies;
  // A message that a shard has only in memory is first put into the log or the history, where it can be changed.
  bool settles = false;
  // The part of a list of destinations or flows that is wanted.
  engine::KeyRange range;
  // The part of a store's list that is wanted, without the messages in `ids`.
  store::ListPeriod period;
};

// A message as one node has it.
struct FoundMessage {
  Message message;
  // Whether a search with the filter finds it here.
  bool matches = false;
};

// Only the fields that belong to the query's topic are set.
struct PeerReply {
  std::string node;
  // A number that is drawn at each start, by which a node recognises itself among its peers.
  uint64_t run = 0;
  bool leads = false;
  std::string error;
  // What the node has stored, and what its shards have only in memory.
  engine::Totals totals;
  engine::Totals held;
  std::vector<admin::Alert> alerts;
  std::vector<engine::DestinationState> destinations;
  std::vector<engine::FlowState> flows;
  // The messages that a search found.
  std::vector<MessageId> found;
  std::vector<engine::SearchPage::Position> positions;
  std::string next;
  std::vector<FoundMessage> messages;
  // A message that was asked for by its id alone may still be on its way through the broker.
  bool is_in_transit = false;
  store::ListSlice slice;
};

// The cursor of a node that has no more.
inline constexpr std::string_view kSearchOver = "end";

std::string encode_peer_query(const PeerQuery& query);
std::optional<PeerQuery> decode_peer_query(std::string_view bytes);
std::string encode_peer_reply(const PeerReply& reply);
std::optional<PeerReply> decode_peer_reply(std::string_view bytes);

}  // namespace safegate::cluster
