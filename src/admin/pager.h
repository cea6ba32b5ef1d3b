#pragma once

#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "admin/handlers.h"

// Pages through the lists of destinations, flows and applications, which are too long to be read whole. These types are
// locals of one handler, and only that handler's thread may use them.
namespace safegate::admin {

// What the process knows of one destination or flow, and what the stores have waiting for it.
template <typename State>
struct KeyRows {
  std::optional<State> state;
  std::vector<engine::Backlog> backlogs;
};

// Joins the states and the backlogs that were read for one range. Each may reach further than the other, so only the
// first keys of the two together are sure to be complete, and only those are returned.
template <typename State, typename KeyOf>
std::map<std::string, KeyRows<State>> join_by_key(std::vector<State> states, KeyOf key_of,
                                                  std::vector<engine::Backlog> backlogs,
                                                  const engine::KeyRange& range) {
  std::map<std::string, KeyRows<State>> rows;
  for (State& state : states) {
    KeyRows<State>& row = rows[key_of(state)];
    row.state = std::move(state);
  }
  for (engine::Backlog& backlog : backlogs) {
    KeyRows<State>& row = rows[backlog.key];
    row.backlogs.push_back(std::move(backlog));
  }
  rows.erase(rows.begin(), rows.lower_bound(range.from));
  while (rows.size() > range.limit) rows.erase(std::prev(rows.end()));
  return rows;
}

// The parameters that the lists of destinations and of flows take.
struct ListFilter {
  bool admits(std::string_view name) const { return to_lower(name).find(search) != std::string::npos; }

  // It is in lower case.
  std::string search;
  std::optional<bool> troubled;
  std::optional<bool> paused;
  // It is empty for senders without a name.
  std::optional<std::string> sender;
};
Result<ListFilter> read_list_filter(const Parameters& parameters);

// Fills one page. The handler reads each range that next_range() gives, calls visit() for every key in it, and add()
// for those that belong on the page. Where few do, the page ends when its time is up, with a cursor to go on from.
class Pager {
 public:
  // Reads the parameters `limit` and `cursor`. The page has only keys that begin with `prefix`.
  static Result<Pager> start(const ApiRequest& request, std::string prefix = {});

  std::optional<engine::KeyRange> next_range();
  // Returns false if the page has ended before this key.
  bool visit(const std::string& key);
  // Adds the row of the key that was visited last.
  void add(Json row);

  ApiResponse response();

 private:
  enum class Phase : uint8_t { filling, more_follows, at_end };

  Phase phase_ = Phase::filling;
  std::string prefix_;
  size_t limit_ = 0;
  Digest cursor_secret_{};
  Instant deadline_;
  size_t ranges_ = 0;
  // The keys that the present range may yet have.
  size_t keys_left_ = 0;
  std::string visited_;
  std::string visited_before_;
  Json rows_ = Json::array();
};

}  // namespace safegate::admin
