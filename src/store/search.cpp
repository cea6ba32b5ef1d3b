#include "store/search.h"

#include <algorithm>

#include "engine/selection.h"
#include "store/external_index.h"
#include "store/search_walk.h"
#include "store/snapshot.h"

namespace safegate::store {
namespace {

// A page of wide fan-outs ends early, which bounds its memory.
constexpr size_t kMaxCopiesPerPage = 20'000;

using SearchWalks = std::vector<std::unique_ptr<SearchWalk>>;

// Copies that were stored one by one are read together, since a filter may ask about all of them.
std::optional<Message> read_again(const Database& store, const Message& message, engine::ReadDepth depth) {
  const Transaction txn(store);
  return message.is_in_parts() ? read_external_message(txn, message.root().id, depth)
                               : Snapshot(txn).message(message.root().handle.sequence, depth);
}

// Returns the walk with the newest candidate, or null if all have ended, or if the time ran out before each had found
// its own.
SearchWalk* newest_walk(const SearchWalks& walks, Instant deadline) {
  SearchWalk* newest = nullptr;
  for (const auto& walk : walks) {
    while (!walk->ended() && !walk->next_time()) {
      walk->look();
      if (!walk->ended() && !walk->next_time() && now() >= deadline) return nullptr;
    }
    if (!walk->ended() && (newest == nullptr || walk->next_time() > newest->next_time())) newest = walk.get();
  }
  return newest;
}

}  // namespace

Result<engine::SearchPage> search(std::span<const Database* const> stores, engine::SearchFilter filter,
                                  std::string_view cursor, size_t limit, Duration time_budget) {
  const Instant deadline = now() + time_budget;
  filter.queue = filter.implied_queue();
  // Whole bodies are read only for messages that pass the other conditions. An empty text is in every body.
  engine::SearchFilter but_for_text = filter;
  if (filter.text) but_for_text.text = "";

  auto positions = cursor.empty() ? std::vector(stores.size(), kSearchStart) : read_search_cursor(filter, cursor);
  if (!positions || positions->size() > stores.size()) {
    return Error{"cursor must be the `next` of an earlier page, given with the same filters"};
  }
  // A store that was added since the first page has only newer messages, so it needs no walk.
  SearchWalks walks;
  for (size_t i = 0; i < positions->size(); ++i) walks.push_back(SearchWalk::over(*stores[i], filter, (*positions)[i]));

  const auto cursor_here = [&] {
    std::ranges::transform(walks, positions->begin(), &SearchWalk::position);
    return write_search_cursor(filter, *positions);
  };
  engine::SearchPage page;
  size_t copies = 0;
  for (bool out_of_time = false;; out_of_time = now() >= deadline) {
    // Looking once more than is needed lets the last page say that it is the last.
    SearchWalk* walk = newest_walk(walks, deadline);
    if (walk == nullptr || out_of_time || page.messages.size() >= limit || copies >= kMaxCopiesPerPage) break;
    const WallTime time = *walk->next_time();
    std::optional<Message> message = walk->take();
    if (message && message->is_in_parts()) {
      const auto is_it = [&](const Message& listed) { return listed.root().id == message->root().id; };
      if (std::ranges::any_of(page.messages, is_it)) continue;
      message = read_again(walk->store(), *message, engine::ReadDepth::excerpts);
    }
    if (!message || !engine::selects_any(but_for_text, *message)) continue;
    if (filter.text) {
      message = read_again(walk->store(), *message, engine::ReadDepth::whole);
      if (message) engine::cut_to_excerpts(*message, *filter.text);
      if (!message || !engine::selects_any(filter, *message)) continue;
    }
    copies += message->copies.size();
    page.messages.push_back(std::move(*message));
    page.positions.push_back({time, cursor_here()});
  }
  if (!std::ranges::all_of(walks, &SearchWalk::ended)) page.next = cursor_here();
  return page;
}

}  // namespace safegate::store
