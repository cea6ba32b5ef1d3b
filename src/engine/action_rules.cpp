#include "engine/action_rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "engine/output.h"

#include "message/properties.h"

namespace safegate::engine {
namespace {

constexpr size_t kNoCopy = CopyTree::kNone;

ActionResult wrong_state(std::string reason) { return {ActionResult::Kind::wrong_state, std::move(reason)}; }
ActionResult invalid(std::string reason) { return {ActionResult::Kind::invalid, std::move(reason)}; }

ActionResult no_longer_configured(std::string_view component) {
  return invalid(
      fmt::format("The configuration no longer has \"{}\", where it failed: redirect it instead.", component));
}

constexpr std::string_view kStillPending = "The message is still pending: cancel it first, or wait for it to end.";
constexpr std::string_view kInNoQueue = "The message is neither in the Error Queue nor in a Failed Archive.";

bool is_pending(const Copy& copy) { return copy.state == CopyState::pending; }
bool is_error(const Copy& copy) { return copy.state == CopyState::error; }

bool is_output(const config::Component* component) {
  return component != nullptr && component->role == config::Role::output;
}

// Copies that were stored one by one share no memory, so their bytes have to be compared.
bool has_same_content(const Copy& one, const Copy& other) {
  return one.content == other.content || (one.identity.made != WallTime() && one.content->body == other.content->body &&
                                          one.content->headers == other.content->headers);
}

}  // namespace

bool has_receiver(const config::Component* component) {
  return is_output(component) && component->category != config::OutputCategory::filter &&
         component->category != config::OutputCategory::chooser && component->type != "router";
}

Result<std::vector<size_t>, ActionResult> ActionRules::copies_meant_by(std::string_view suffix) const {
  Result<std::vector<size_t>, ActionResult> copies = pick_within(suffix);
  if (!copies) return copies;
  if (action_.kind == Action::Kind::reinject) {
    if (Objection objection = objection_to_reinjecting(*copies)) return *objection;
    return copies;
  }
  // A copy that went on as others is deleted with them if the user may, and otherwise stays as their history.
  std::erase_if(*copies, [&](size_t i) {
    return action_.kind == Action::Kind::remove && tree_[i].state == CopyState::continued && copies->size() > 1 &&
           objection_to(i).has_value();
  });
  for (const size_t index : *copies) {
    if (Objection objection = objection_to(index)) return *objection;
  }
  return copies;
}

Result<std::vector<size_t>, ActionResult> ActionRules::pick_within(std::string_view suffix) const {
  const AccessScope visible = either_of(action_.actor.readable, action_.actor.modifiable);
  std::vector<size_t> within;
  bool has_hidden = false;
  for (size_t i = 0; i < tree_.size(); ++i) {
    if (!tree_.is_current(i) || !is_within(tree_[i], suffix)) continue;
    if (action_.uses_content() && tree_.is_superseded(i)) continue;
    visible.has(tree_[i].component, sender_of(tree_.message())) ? within.push_back(i) : void(has_hidden = true);
  }
  const auto those = [&](const auto& test) {
    std::vector<size_t> found;
    std::ranges::copy_if(within, std::back_inserter(found), [&](size_t i) { return test(tree_[i]); });
    return found;
  };
  const auto is_leaf = [](const Copy& copy) { return copy.state != CopyState::continued; };
  if (those(is_leaf).empty() && has_hidden) return *unless_allowed_at({});
  if (within.empty()) return ActionResult{ActionResult::Kind::not_found, "There is no such copy."};

  // Callbacks and replies are meant only if the id is their own.
  const auto is_itself = [&](const Copy& copy) {
    const std::string_view rest = std::string_view(copy.suffix).substr(suffix.size());
    return is_leaf(copy) && !rest.ends_with(kCallbackSuffix) && !has_reply_or_event(rest);
  };
  const auto unless_none = [](std::vector<size_t> copies,
                              std::string_view reason) -> Result<std::vector<size_t>, ActionResult> {
    if (copies.empty()) return wrong_state(std::string(reason));
    return copies;
  };
  const std::vector<size_t> on_their_way =
      those([](const Copy& copy) { return is_unfinished(copy) && !is_callback(copy); });
  std::vector<size_t> meant;
  switch (action_.kind) {
    case Action::Kind::reprocess:
      meant = those([&](const Copy& copy) { return is_error(copy) && !(action_.edits() && is_callback(copy)); });
      if (meant.empty()) meant = those(is_error);
      if (!meant.empty() || !those(is_pending).empty()) return unless_none(meant, kInNoQueue);
      std::ranges::copy_if(within, std::back_inserter(meant),
                           [&](size_t i) { return archived_failure(i).has_value(); });
      return unless_none(meant, kInNoQueue);
    case Action::Kind::redirect:
      meant = on_their_way.empty() ? those(is_itself) : on_their_way;
      return unless_none(meant, "It has no copy that could be redirected.");
    case Action::Kind::edit:
      meant = on_their_way.empty() ? those(is_unfinished) : on_their_way;
      return unless_none(meant.empty() ? those(is_itself) : meant, "It has no copy that could be edited.");
    case Action::Kind::retry_now:
      return unless_none(those(is_pending), "The message is not waiting for an attempt.");
    case Action::Kind::cancel:
      return unless_none(those(is_unfinished), "The message has ended already.");
    case Action::Kind::resend:
      meant = those(is_itself);
      std::erase_if(meant, [&](size_t i) { return !resend_source(i); });
      return unless_none(meant, "No copy of the message has been at such an output.");
    case Action::Kind::reinject:
    case Action::Kind::remove:
      break;
  }
  return within;
}

Objection ActionRules::unless_allowed_at(std::string_view component) const {
  if (action_.actor.modifiable.has(component, sender_of(tree_.message()))) return std::nullopt;
  return ActionResult{
      ActionResult::Kind::forbidden,
      fmt::format("It belongs to a locker where the user {} lacks modify_messages.", action_.actor.user)};
}

Objection ActionRules::objection_to(size_t index) const {
  const Copy& copy = tree_[index];
  // A resend needs the right at the output that gets it, wherever the copy has gone since.
  if (action_.kind != Action::Kind::resend || is_unfinished(copy)) {
    if (Objection forbidden = unless_allowed_at(copy.component)) return forbidden;
  }
  if (!tree_.is_current(index) || (action_.uses_content() && tree_.is_superseded(index)))
    return wrong_state("That version of the copy has been replaced by a later one.");
  if (action_.uses_content() && !property_values(copy, kExpungedProperty).empty()) {
    return wrong_state("The message's payload has been expunged.");
  }
  if (action_.edits() && copy.damaged && (!action_.body || copy.content->arrival.input.empty())) {
    return wrong_state("The stored message is damaged. Only a damaged body can be mended, by replacing it.");
  }
  if (const auto& denials = action_.target_denials; !denials.empty()) {
    const auto found = denials.find(sender_of(tree_.message()));
    const std::string denial =
        found == denials.end() ? "the message's sender is no longer in the configuration" : found->second;
    if (!denial.empty())
      return ActionResult{ActionResult::Kind::forbidden, fmt::format("The target is not allowed: {}.", denial)};
  }
  return objection_by_state(index);
}

Objection ActionRules::objection_by_state(size_t index) const {
  const Copy& copy = tree_[index];
  const auto unless = [](bool holds, std::string_view reason) {
    return holds ? Objection() : wrong_state(std::string(reason));
  };
  switch (action_.kind) {
    case Action::Kind::reprocess:
      return objection_to_reprocessing(index);
    case Action::Kind::redirect:
      return objection_to_redirecting(index);
    case Action::Kind::resend:
      return objection_to_resending(index);
    case Action::Kind::edit:
      return unless(copy.state != CopyState::continued, "The copy goes on as other copies: edit one of those.");
    case Action::Kind::retry_now:
      return unless(is_pending(copy), "The copy is not waiting for an attempt.");
    case Action::Kind::cancel:
      return unless(is_unfinished(copy), "The copy has ended already.");
    case Action::Kind::remove:
      return unless(!is_pending(copy), kStillPending);
    case Action::Kind::reinject:
      break;
  }
  return std::nullopt;
}

bool ActionRules::is_reprocessed_from_archive(size_t index) const {
  if (!is_error(tree_[index])) return true;
  return !action_.output.empty() && action_.output != tree_[index].component && archived_failure(index);
}

Objection ActionRules::objection_to_reprocessing(size_t index) const {
  const Copy& copy = tree_[index];
  if (!is_reprocessed_from_archive(index)) {
    const config::Component* at = graph_.find(copy.component);
    if (at == nullptr || (copy.stage == Stage::send && !is_output(at))) return no_longer_configured(copy.component);
    return std::nullopt;
  }
  const std::optional<ArchivedFailure> failure = is_pending(copy) ? std::nullopt : archived_failure(index);
  if (!failure) return wrong_state(std::string(kInNoQueue));
  if (Objection forbidden = unless_allowed_at(failure->mark->output)) return forbidden;
  if (!is_output(graph_.find(failure->mark->output))) return no_longer_configured(failure->mark->output);
  return std::nullopt;
}

Objection ActionRules::objection_to_redirecting(size_t index) const {
  const Copy& copy = tree_[index];
  if (is_callback(copy)) return wrong_state("A callback cannot be redirected: edit its target instead.");
  if (copy.state == CopyState::continued) return wrong_state("The copy goes on as other copies: redirect those.");
  // The output is empty when the caller only lists the actions that a user is offered.
  if (action_.to.empty()) return std::nullopt;
  if (!is_output(graph_.find(action_.to)) || action_.to == config::kCallback) {
    return invalid(fmt::format("There is no output named \"{}\".", action_.to));
  }
  if (action_.to == config::kForward && !copy.content->delivery) {
    return invalid("Only a message that came to /http-safe/in has a target for forward.");
  }
  return unless_allowed_at(action_.to);
}

Objection ActionRules::objection_to_resending(size_t index) const {
  if (is_error(tree_[index])) return wrong_state("The copy is in the Error Queue: reprocess it instead.");
  if (is_pending(tree_[index])) return wrong_state("The copy has not ended yet.");
  const std::optional<ResendSource> source = resend_source(index);
  if (!source) return wrong_state("The copy has not been at such an output, or the configuration no longer has it.");
  if (tree_[source->copy].damaged) return wrong_state("The stored message is damaged.");
  return unless_allowed_at(source->output->name);
}

Objection ActionRules::objection_to_reinjecting(std::span<const size_t> copies) const {
  std::vector<bool> is_covered(tree_.size());
  for (const size_t index : copies) is_covered[index] = true;
  const Message& message = tree_.message();
  const std::string& input_name = message.root().content->arrival.input;
  if (Objection forbidden = unless_allowed_at(input_name)) return forbidden;
  bool is_whole = true;
  for (size_t i = 0; i < tree_.size(); ++i) {
    const Copy& copy = tree_[i];
    if (tree_.origin(i) != kNoCopy && is_covered[tree_.origin(i)]) is_covered[i] = true;
    if (!tree_.is_current(i) || copy.state == CopyState::continued) continue;
    if (Objection forbidden = unless_allowed_at(copy.component)) return forbidden;
    is_whole &= is_covered[i] || is_callback(copy) || has_reply_or_event(copy.suffix);
  }
  if (!is_whole) {
    return ActionResult{
        ActionResult::Kind::partial,
        "Only a part of the message is selected, and reinject would send all of it to every output again. To send "
        "just that part, use resend, or reprocess if it has failed."};
  }
  if (message.root().identity.key != 0) return wrong_state("The message as it arrived is no longer kept.");
  if (std::ranges::any_of(message.copies, is_pending)) return wrong_state(std::string(kStillPending));
  if (std::ranges::count(message.copies, CopyState::deleted, &Copy::state) > 0) {
    return wrong_state("A part of the message has been deleted, and reinject would bring it back: use resend.");
  }
  const config::Component* input = graph_.find(input_name);
  if (input == nullptr || input->role != config::Role::input) {
    return invalid(fmt::format("The configuration has no input \"{}\": redirect the message instead.", input_name));
  }
  if (!input->own_output.empty()) {
    return invalid("The input chose the message's endpoints as it arrived: use resend or reprocess instead.");
  }
  if (input->name == config::kHttpSafe && !tree_[reinject_source()].content->delivery) {
    return invalid("The message has no target.");
  }
  return std::nullopt;
}

std::optional<ActionRules::ResendSource> ActionRules::resend_source(size_t index) const {
  if (tree_.is_report(index) && !is_callback(tree_[index])) return std::nullopt;
  const bool names_one = !action_.output.empty() || !action_.destination.empty();
  for (size_t i = index; i != kNoCopy && tree_[i].state != CopyState::deleted; i = tree_.parent(i)) {
    const Copy& copy = tree_[i];
    std::vector<std::string_view> outputs;
    if (copy.stage == Stage::send && copy.state != CopyState::continued) outputs.push_back(copy.component);
    for (auto event = copy.events.rbegin(); event != copy.events.rend(); ++event) {
      if (event->type == EventType::attempt || event->type == EventType::failed) outputs.push_back(event->component);
    }
    for (const std::string_view name : outputs) {
      const config::Component* output = graph_.find(name);
      // An earlier output must never stand in for a last one that is a filter, or that the configuration has lost.
      if (!has_receiver(output) && !names_one) return std::nullopt;
      if (!has_receiver(output) || (!action_.output.empty() && name != action_.output)) continue;
      if (action_.destination.empty() || output_settings_of(*output).destination(copy) == action_.destination)
        return ResendSource{i, output};
    }
  }
  return std::nullopt;
}

std::optional<ActionRules::ArchivedFailure> ActionRules::archived_failure(size_t index) const {
  const FailureMark* first = nullptr;
  for (size_t i = index; i != kNoCopy; i = tree_.parent(i)) {
    for (const FailureMark& mark : tree_[i].marks) {
      if (!mark.archived || (!action_.output.empty() && mark.output != action_.output)) continue;
      if (first == nullptr || mark.time < first->time) first = &mark;
    }
  }
  if (first == nullptr) return std::nullopt;
  const size_t failed = copy_that_failed(index, *first);
  // What a filter made of the body after the failure was meant for the fallback, but an operator's edit is meant for
  // the output that failed.
  bool is_edited = false;
  for (size_t i = index; i != failed; i = tree_.parent(i)) is_edited |= began_with(tree_[i], EventType::edited);
  return ArchivedFailure{first, failed, is_edited || tree_[failed].state == CopyState::deleted ? index : failed};
}

size_t ActionRules::copy_that_failed(size_t index, const FailureMark& mark) const {
  const auto is_its_failure = [&](const Event& event) {
    return event.type == EventType::failed && event.component == mark.output && event.time == mark.time;
  };
  for (size_t i = index; i != kNoCopy; i = tree_.parent(i)) {
    if (std::ranges::any_of(tree_[i].events, is_its_failure)) return i;
  }
  return index;
}

size_t ActionRules::reinject_source() const {
  std::vector<bool> is_as_it_arrived(tree_.size());
  is_as_it_arrived[0] = true;
  size_t source = 0;
  for (size_t i = 1; i < tree_.size(); ++i) {
    const size_t parent = tree_.parent(i);
    if (parent == kNoCopy) continue;
    const bool is_edit = began_with(tree_[i], EventType::edited);
    is_as_it_arrived[i] = began_with(tree_[i], EventType::reinjected) ||
                          (is_as_it_arrived[parent] && (is_edit || has_same_content(tree_[i], tree_[parent])));
    if (is_edit && is_as_it_arrived[i]) source = i;
  }
  return source;
}

size_t ActionRules::first_holder_of_content(size_t index) const {
  for (size_t parent = tree_.parent(index); parent != kNoCopy; index = std::exchange(parent, tree_.parent(parent))) {
    const std::vector<Event>& events = tree_[parent].events;
    const bool is_fan_out = !events.empty() && events.back().type == EventType::routed;
    if (!has_same_content(tree_[index], tree_[parent]) || !(is_fan_out || tree_.earlier_version(index) == parent))
      break;
  }
  return index;
}

}  // namespace safegate::engine
