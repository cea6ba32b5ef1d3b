#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/action.h"
#include "engine/alert.h"
#include "engine/archive.h"

// What one node asks another, and its answer.
namespace safegate::cluster {

struct Question {
  enum class About : uint8_t {
    totals,
    backlogs,
    output_backlogs,
    error_groups,
    alerts,
    destinations,
    search,
    copies,
    action
  };

  About about = About::totals;
  // Of a search. With `copies`, it is tried on each.
  std::optional<engine::Filter> filter;
  // By node. One that is missing starts at the newest.
  std::map<std::string, std::string> cursors;
  size_t limit = 0;
  Duration patience{};
  std::vector<engine::Subject> subjects;
  engine::Depth depth = engine::Depth::without_bodies;
  engine::Action action;
};

// One node's part of a message.
struct Part {
  Message message;
  // For each copy, whether a search with the filter would find it here.
  std::vector<uint8_t> matches;
};

// Only what was asked about is set.
struct Testimony {
  std::string node;
  // Drawn at each start, so that a node knows itself among its peers.
  uint64_t run = 0;
  std::string mistake;

  engine::Totals totals;
  std::vector<engine::Backlog> backlogs;
  std::vector<engine::OutputBacklog> output_backlogs;
  std::vector<engine::ErrorGroup> error_groups;
  std::vector<engine::Alert> alerts;
  std::vector<engine::DestinationState> destinations;
  // Each copy by its id and the key of its lineage.
  std::vector<std::pair<MessageId, uint64_t>> found;
  std::vector<engine::Page::Place> places;
  std::string next;
  std::vector<Part> parts;
  std::vector<engine::ActionResult> results;
};

// The cursor of a node that has no more.
inline constexpr std::string_view kSearchOver = "end";

std::string pack_question(const Question& question);
std::optional<Question> unpack_question(std::string_view bytes);
std::string pack_testimony(const Testimony& testimony);
std::optional<Testimony> unpack_testimony(std::string_view bytes);

}  // namespace safegate::cluster
