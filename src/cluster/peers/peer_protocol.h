#pragma once

#include <optional>
#include <string>
#include <vector>

#include "admin/alert.h"
#include "engine/action.h"
#include "engine/flow.h"
#include "engine/message_reader.h"

// What one node asks another, and the reply. These are plain values that any thread may use.
namespace safegate::cluster {

struct PeerQuery {
  enum class Topic : uint8_t {
    totals,
    backlogs,
    output_backlogs,
    error_groups,
    alerts,
    destinations,
    search,
    copies,
    action,
    flows
  };

  Topic topic = Topic::totals;
  // The filter of a search. With the topic `copies`, it is tried on each copy.
  std::optional<engine::SearchFilter> filter;
  // Each node's search cursor, by its name. A node without one starts at the newest message.
  std::map<std::string, std::string> cursors;
  size_t limit = 0;
  Duration time_budget{};
  std::vector<engine::CopySelection> selections;
  engine::ReadDepth depth = engine::ReadDepth::without_bodies;
  engine::Action action;
  // The part of a list of backlogs, destinations or flows that is wanted.
  engine::BacklogOrder order = engine::BacklogOrder::by_destination;
  engine::KeyRange range;
};

// One node's part of a message.
struct PartialMessage {
  Message message;
  // For each copy, whether a search with the filter would find it here.
  std::vector<uint8_t> matches;
};

// Only the fields that belong to the query's topic are set.
struct PeerReply {
  std::string node;
  // A number that is drawn at each start, by which a node recognises itself among its peers.
  uint64_t run = 0;
  std::string error;

  engine::Totals totals;
  std::vector<engine::Backlog> backlogs;
  std::vector<engine::OutputBacklog> output_backlogs;
  std::vector<engine::ErrorGroup> error_groups;
  std::vector<admin::Alert> alerts;
  std::vector<engine::DestinationState> destinations;
  // The copies that a search found, each by its id and the key of its identity.
  std::vector<std::pair<MessageId, uint64_t>> found;
  std::vector<engine::SearchPage::Position> positions;
  std::string next;
  std::vector<PartialMessage> parts;
  std::vector<engine::ActionResult> results;
  std::vector<engine::FlowState> flows;
};

// The cursor of a node that has no more.
inline constexpr std::string_view kSearchOver = "end";

std::string encode_peer_query(const PeerQuery& query);
std::optional<PeerQuery> decode_peer_query(std::string_view bytes);
std::string encode_peer_reply(const PeerReply& reply);
std::optional<PeerReply> decode_peer_reply(std::string_view bytes);

}  // namespace safegate::cluster
