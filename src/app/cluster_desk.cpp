#include "app/cluster_desk.h"

#include <algorithm>

namespace safegate::app {
namespace {

// Their steps hold whole bodies, which must go to the broker again.
constexpr size_t kMostFiledAtOnce = 64;

bool has_sound_error(const Message& message) {
  return message.state() == MessageState::error && std::ranges::none_of(message.copies, &Copy::damaged);
}

}  // namespace

std::vector<engine::ActionResult> ClusterDesk::apply(const config::Graph& graph, const engine::Action& action,
                                                     std::span<const engine::Subject> subjects) const {
  std::vector<engine::ActionResult> results;
  for (auto first = subjects.begin(), last = first; first != subjects.end(); first = last) {
    const bool of_cluster = first->id.of_cluster();
    // The subjects of one message stay together.
    for (++last; last != subjects.end() && last->id.of_cluster() == of_cluster; ++last) {
      if (static_cast<size_t>(last - first) >= kMostFiledAtOnce && last->id != (last - 1)->id) break;
    }
    std::ranges::move(of_cluster ? apply_to_filed(graph, action, {first, last}, subjects.size() > 1)
                                 : node_.apply_where_stored(action, {first, last}),
                      std::back_inserter(results));
  }
  return results;
}

std::vector<engine::ActionResult> ClusterDesk::apply_to_filed(const config::Graph& graph, const engine::Action& action,
                                                              std::span<const engine::Subject> subjects,
                                                              bool is_job) const {
  using Kind = engine::Action::Kind;
  const std::unique_ptr<engine::Survey> survey = node_.survey();
  std::map<MessageId, bool> may_wait;
  const OperatorDesk::Finder find = [&](const MessageId& id) {
    // All that a job reprocesses of a message in the Error Queue is on every node, so it need not ask the others.
    std::optional<Message> message;
    if (is_job && action.kind == Kind::reprocess) message = archive_.find(id, engine::Depth::whole);
    if (!message || !has_sound_error(*message)) {
      message = survey->find(id, action.kind == Kind::remove ? engine::Depth::without_bodies : engine::Depth::whole);
    }
    may_wait.try_emplace(id, !message || message->has_absent_copies);
    return message;
  };
  std::vector<engine::ActionResult> results = desk_.apply(graph, action, subjects, find);
  if (action.kind != Kind::cancel) return results;

  for (size_t i = 0; i < subjects.size(); ++i) {
    if (!may_wait[subjects[i].id] || results[i].kind == engine::ActionResult::Kind::unavailable) continue;
    results[i] = {};
    if (!node_.cancel(subjects[i])) results[i] = {engine::ActionResult::Kind::unavailable, std::string(kNotConfirmed)};
  }
  return results;
}

Status ClusterDesk::flip(const std::string& component, engine::Switch::Kind kind) const {
  if (!node_.flip(component, kind)) return Error{std::string(kNotConfirmed)};
  // The node's other stores may have counts from before it joined.
  return kind == engine::Switch::Kind::reset_counts ? desk_.flip(component, kind) : Ok{};
}

}  // namespace safegate::app
