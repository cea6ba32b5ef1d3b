#include "admin/access.h"

#include <fmt/core.h>

#include <algorithm>

#include "engine/action_rules.h"

namespace safegate::admin {
namespace {

constexpr Duration kCountingTimeBudget = 400ms;
constexpr size_t kCountingPage = 1000;

}  // namespace

std::string names_of(Rights rights) {
  std::string names;
  for (size_t bit = 0; bit < kRightNames.size(); ++bit) {
    if ((rights >> bit & 1) != 0) names.append(names.empty() ? "" : " or ").append(kRightNames[bit]);
  }
  return names;
}

std::optional<ApiResponse> refuse_request(const User& user, Rights needed) {
  const auto suffices = [&](const auto& granted) { return (granted.second & needed) != 0; };
  if (user.is_superuser || needed == kAnyUser || std::ranges::any_of(user.rights, suffices)) return std::nullopt;
  if (needed == kSuperuserOnly) return error_response(403, "only the superuser may make this call");
  return error_response(403, fmt::format("the user {} has {} in no locker", user.name, names_of(needed)));
}

std::optional<ApiResponse> refuse_in(const User& user, Rights needed, const state::Locker& locker) {
  if (user.may(needed, locker.name)) return std::nullopt;
  return error_response(403, fmt::format("it belongs to the locker {}, where the user {} lacks {}", locker.text(),
                                         user.name, names_of(needed)));
}

bool may_everywhere(const User& user, Rights needed, const config::Graph& graph) {
  return std::ranges::all_of(graph.components,
                             [&](const auto& named) { return user.may(needed, named.second.state.locker.name); }) &&
         may_for_every_sender(user, needed, graph, config::kForward);
}

bool may_at(const User& user, Rights needed, const config::Graph& graph, std::string_view name,
            std::string_view sender) {
  name = name.substr(0, name.find(config::kChooserMark));
  if (!sender.empty() && config::carries_http_safe(name)) return may_for_sender(user, needed, graph, sender);
  const config::Component* component = graph.find(name);
  return component == nullptr ? user.is_superuser : user.may(needed, component->state.locker.name);
}

bool may_for_every_sender(const User& user, Rights needed, const config::Graph& graph, std::string_view component) {
  const auto may_for = [&](const auto& named) { return may_at(user, needed, graph, component, named.first); };
  return user.is_superuser || (may_at(user, needed, graph, component) && std::ranges::all_of(graph.senders, may_for));
}

bool may_for_sender(const User& user, Rights needed, const config::Graph& graph, std::string_view sender) {
  const auto found = graph.senders.find(sender);
  return found == graph.senders.end() ? user.is_superuser : user.may(needed, found->second.locker.name);
}

std::vector<std::string_view> components_open_to(const User& user, Rights needed, const config::Graph& graph) {
  std::vector<std::string_view> names;
  for (const auto& [name, component] : graph.components) {
    if (component.category != config::OutputCategory::chooser && user.may(needed, component.state.locker.name))
      names.push_back(name);
  }
  std::ranges::sort(names);
  return names;
}

engine::AccessScope scope_of(const User& user, Rights needed, const config::Graph& graph) {
  if (user.is_superuser) return {};
  const std::vector<std::string_view> names = components_open_to(user, needed, graph);
  engine::AccessScope scope{std::vector<std::string>(names.begin(), names.end())};
  for (const auto& [name, sender] : graph.senders) {
    if (user.may(needed, sender.locker.name)) scope.senders.push_back(name);
  }
  std::ranges::sort(scope.senders);
  return scope;
}

void bind_filter(engine::SearchFilter& filter, const config::Graph& graph, engine::AccessScope scope) {
  filter.scope = std::move(scope);
  for (const auto& [name, component] : graph.components) {
    if (filter.sent && !engine::has_receiver(&component)) filter.internal_outputs.push_back(name);
  }
  std::ranges::sort(filter.internal_outputs);
}

engine::Actor actor_of(const User& user, const config::Graph& graph) {
  return {.user = user.name,
          .readable = scope_of(user, kReadMessages, graph),
          .modifiable = scope_of(user, kModifyMessages, graph)};
}

MessageCounts count_as(const User& user, const config::Graph& graph, const engine::MessageReader& reader,
                       bool errors_only) {
  if (may_everywhere(user, kReadMessages, graph)) {
    const engine::Totals totals = reader.totals();
    return {totals.pending, totals.error, totals.finished};
  }
  MessageCounts counts;
  const auto walk = [&](engine::SearchFilter filter, const auto& count) {
    filter.scope = scope_of(user, kReadMessages, graph);
    const Instant deadline = now() + kCountingTimeBudget;
    std::string cursor;
    do {
      const auto page = reader.search(filter, cursor, kCountingPage, kCountingTimeBudget / 4);
      if (!page) throw std::runtime_error(page.error().message);
      for (const Message& message : page->messages) count(engine::visible_part(message, filter.scope).state());
      cursor = page->next;
    } while (!cursor.empty() && now() < deadline);
    counts.partial |= !cursor.empty();
  };
  walk({.queue = engine::FailureQueue::error}, [&](MessageState) { ++counts.error; });
  if (errors_only) return counts;
  walk({}, [&](MessageState state) {
    if (state != MessageState::error) ++(state == MessageState::pending ? counts.pending : counts.finished);
  });
  return counts;
}

}  // namespace safegate::admin
