#include "admin/access.h"

#include <fmt/core.h>

#include <algorithm>

namespace safegate::admin {
namespace {

constexpr Duration kCountingPatience = 400ms;
constexpr size_t kCountingPage = 1000;

}  // namespace

std::string names_of(Rights rights) {
  std::string names;
  for (size_t bit = 0; bit < kRightNames.size(); ++bit) {
    if ((rights >> bit & 1) != 0) names.append(names.empty() ? "" : " or ").append(kRightNames[bit]);
  }
  return names;
}

std::optional<Answer> refuse_call(const User& user, Rights needed) {
  const auto suffices = [&](const auto& granted) { return (granted.second & needed) != 0; };
  if (user.is_superuser || needed == kAnyUser || std::ranges::any_of(user.rights, suffices)) return std::nullopt;
  if (needed == kSuperuserOnly) return error_answer(403, "only the superuser may make this call");
  return error_answer(403, fmt::format("the user {} has {} in no locker", user.name, names_of(needed)));
}

std::optional<Answer> refuse_in(const User& user, Rights needed, const state::Locker& locker) {
  if (user.may(needed, locker.name)) return std::nullopt;
  return error_answer(403, fmt::format("it belongs to the locker {}, where the user {} lacks {}", locker.text(),
                                       user.name, names_of(needed)));
}

bool may_everywhere(const User& user, Rights needed, const config::Graph& graph) {
  return std::ranges::all_of(graph.components,
                             [&](const auto& named) { return user.may(needed, named.second.state.locker.name); });
}

bool may_at(const User& user, Rights needed, const config::Graph& graph, std::string_view name) {
  const config::Component* component = graph.find(name.substr(0, name.find(config::kChooserMark)));
  return component == nullptr ? user.is_superuser : user.may(needed, component->state.locker.name);
}

std::vector<std::string_view> components_open_to(const User& user, Rights needed, const config::Graph& graph) {
  std::vector<std::string_view> names;
  for (const auto& [name, component] : graph.components) {
    if (component.duty != config::Duty::chooser && user.may(needed, component.state.locker.name)) names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

bool may_read(const User& user, const config::Graph& graph, const Message& message) {
  const auto is_open = [&](const auto& item) { return may_at(user, kReadMessages, graph, item.component); };
  return user.is_superuser || may_at(user, kReadMessages, graph, message.root().content->arrival.input) ||
         std::ranges::any_of(message.copies, [&](const Copy& copy) {
           return is_open(copy) || std::ranges::any_of(copy.visits, is_open);
         });
}

bool may_apply(const User& user, const config::Graph& graph, const engine::Action& action, const Message& message,
               std::string_view suffix) {
  using Kind = engine::Action::Kind;
  if (user.is_superuser) return true;
  const auto is_open = [&](std::string_view component) { return may_at(user, kModifyMessages, graph, component); };
  if (action.kind == Kind::redirect && !is_open(action.to)) return false;
  if (action.kind == Kind::reinject && !is_open(message.root().content->arrival.input)) return false;

  const bool takes_it_whole = action.kind == Kind::remove || action.kind == Kind::reinject;
  const auto is_meant = [&](const Copy& copy) { return takes_it_whole || is_within(copy, suffix); };
  const auto is_unfinished = [&](const Copy& copy) {
    // Some actions pass over callbacks, and go on to the copies that have ended.
    return is_meant(copy) && !is_callback(copy) && (copy.state == CopyState::error || copy.state == CopyState::pending);
  };
  const bool spares_ended = !takes_it_whole && std::ranges::any_of(message.copies, is_unfinished);
  bool touches_any = false;
  for (const Copy& copy : message.copies) {
    if (!is_meant(copy)) continue;
    // Reprocessing from a Failed Archive goes back to the output that failed.
    if (action.kind == Kind::reprocess && !spares_ended &&
        !std::ranges::all_of(copy.marks, is_open, &FailureMark::output)) {
      return false;
    }
    const bool has_ended = copy.state != CopyState::error && copy.state != CopyState::pending;
    if (copy.state == CopyState::continued || (spares_ended && has_ended)) continue;
    if (!is_open(copy.component)) return false;
    touches_any = true;
  }
  return touches_any;
}

Result<engine::Page> search_as(const User& user, const config::Graph& graph, const engine::Archive& archive,
                               const engine::Filter& filter, std::string_view cursor, size_t limit, Duration patience) {
  if (user.is_superuser) return archive.search(filter, cursor, limit, patience);
  return engine::fill_page(cursor, limit, patience, [&](std::string_view from, size_t wanted, Duration left) {
    Result<engine::Page> page = archive.search(filter, from, wanted, left);
    if (page) std::erase_if(page->messages, [&](const Message& message) { return !may_read(user, graph, message); });
    return page;
  });
}

MessageCounts count_as(const User& user, const config::Graph& graph, const engine::Archive& archive, bool errors_only) {
  if (may_everywhere(user, kReadMessages, graph)) {
    const engine::Totals totals = archive.totals();
    return {totals.pending, totals.error, totals.finished};
  }
  MessageCounts counts;
  const auto walk = [&](const engine::Filter& filter, const auto& count) {
    const Instant deadline = now() + kCountingPatience;
    std::string cursor;
    do {
      const auto page = search_as(user, graph, archive, filter, cursor, kCountingPage, kCountingPatience / 4);
      for (const Message& message : page->messages) count(message.state());
      cursor = page->next;
    } while (!cursor.empty() && now() < deadline);
    counts.partial |= !cursor.empty();
  };
  walk({.queue = engine::Queue::error}, [&](MessageState) { ++counts.error; });
  if (errors_only) return counts;
  walk({}, [&](MessageState state) {
    if (state != MessageState::error) ++(state == MessageState::pending ? counts.pending : counts.finished);
  });
  return counts;
}

}  // namespace safegate::admin
