#include "engine/action_plan.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>

#include "engine/action_rules.h"
#include "engine/edited_content.h"
#include "engine/flow.h"
#include "engine/input_properties.h"
#include "engine/output.h"
#include "engine/router.h"
#include "engine/selection.h"
#include "message/properties.h"
#include "message/property_changes.h"

namespace safegate::engine {
namespace {

using CopyIndexes = std::vector<size_t>;

constexpr Duration kCommitMargin = 25ms;

// Gives the copy the properties from outcomes that it had when it last entered the component. A property that an
// operator has set meanwhile stays.
void start_afresh(Copy& copy, std::string_view component) {
  std::erase_if(copy.properties, [](const Property& property) { return property.from_outcome; });
  Properties restored;
  for (const EntryProperty& each : copy.entry_properties) {
    if (each.component == component) restored.push_back(each.property);
  }
  set_properties(restored, std::move(copy.properties));
  copy.properties = std::move(restored);
  copy.visits.clear();
  copy.cause = Cause::none;
  copy.expires = copy.awaited_until = kNever;
}

// Makes the mutations for copies to which the rules have no objection.
class ActionPlanner {
 public:
  ActionPlanner(const config::Graph& graph, const CopyTree& tree, const Action& action, ClockReading now)
      : graph_(graph), tree_(tree), action_(action), rules_(graph, tree, action), now_(now) {}

  Result<ActionPlan, ActionResult> plan(CopyIndexes copies) && {
    if (action_.kind == Action::Kind::reinject) {
      reinject(copies);
    } else if (action_.kind == Action::Kind::remove) {
      remove(copies);
    } else {
      // An ended copy gets no new one if an unfinished copy brings the same content.
      std::stable_partition(copies.begin(), copies.end(), [&](size_t index) { return is_unfinished(tree_[index]); });
      for (const size_t index : copies) act_on(index);
    }
    if (bad_edit_) return *bad_edit_;
    for (auto& [index, change] : changes_) plan_.changes.push_back(std::move(change));
    // An edit makes a part's next version last, so only the ids give the order of a split.
    std::ranges::stable_sort(plan_.changes, [](const auto& one, const auto& other) {
      return ::strverscmp(one.mutation.copy->suffix.c_str(), other.mutation.copy->suffix.c_str()) < 0;
    });
    for (ActionPlan::Change& change : plan_.changes) {
      change.mutation.each_copy([&](const std::unique_ptr<Copy>& copy) { note_if_queued(*copy); });
    }
    return std::move(plan_);
  }

 private:
  struct CopyInChange {
    Copy& copy;
    Router router;
    std::vector<std::string>& outputs;
  };

  CopyInChange change(size_t index) {
    ActionPlan::Change& change = changes_[index];
    if (!change.mutation.copy) change.mutation = {.copy = std::make_unique<Copy>(tree_[index]), .by_operator = true};
    return {*change.mutation.copy, Router(graph_, change.mutation, now_), change.outputs};
  }

  Event& note(const Router& router, Copy& copy, EventType type, std::string detail = {}) const {
    Event& event = router.note(copy, type, std::move(detail));
    event.user = action_.actor.user;
    event.job = action_.actor.job;
    return event;
  }

  void note_if_queued(const Copy& copy) {
    if (!action_.sends() || copy.state != CopyState::pending) return;
    plan_.result.queued.emplace_back(copy.component, copy.destination);
    if (!copy.owner.flow.empty()) plan_.result.queued_flow = flow_key(copy.owner);
  }

  void act_on(size_t index) {
    switch (action_.kind) {
      case Action::Kind::reprocess:
        return rules_.is_reprocessed_from_archive(index) ? reprocess_from_archive(index) : reprocess(index);
      case Action::Kind::redirect:
        return redirect(index);
      case Action::Kind::resend:
        return resend(index);
      case Action::Kind::edit:
        return edit(index);
      case Action::Kind::retry_now:
        return skip_wait(index);
      case Action::Kind::cancel:
        return cancel(index);
      case Action::Kind::reinject:
      case Action::Kind::remove:
        break;
    }
  }

  // Returns a copy and those that it was made from, oldest first.
  std::vector<const Copy*> versions_up_to(size_t index) const {
    std::vector<const Copy*> versions;
    for (size_t i = index; i != CopyTree::kNone; i = tree_.parent(i)) versions.push_back(&tree_[i]);
    std::ranges::reverse(versions);
    return versions;
  }

  // An input that a copy passes again leaves alone what operators have set, now or earlier.
  Properties properties_at_input_again(const config::Component& input, size_t source, const Copy& copy) const {
    std::vector<std::string> edited = names_in_edit(describe_edit(action_));
    for (const Copy* version : versions_up_to(source)) {
      if (began_with(*version, EventType::edited))
        std::ranges::move(names_in_edit(version->events.front().detail), std::back_inserter(edited));
    }
    return properties_at_input(input, copy, edited);
  }

  // The copy to edit must be a new version of the source, since stored content never changes.
  void apply_edit(const Router& router, size_t source, Copy& copy) {
    if (!action_.edits()) return;
    auto edited = edit_content(*copy.content, action_);
    if (!edited) {
      bad_edit_ = {ActionResult::Kind::invalid, edited.error().message};
      return;
    }
    edit_properties(copy.properties, *copy.content, action_);
    if (*edited) Router::set_content(copy, std::move(*edited));
    const Event& event = note(router, copy, EventType::edited, describe_edit(action_));
    if (!action_.body) return;
    for (const config::Component* input : inputs_with_properties(graph_, versions_up_to(source))) {
      follow_edited_fields(*input, tree_[source], copy, names_in_edit(event.detail));
    }
  }

  void reprocess(size_t index) {
    auto [original, router, outputs] = change(index);
    outputs.push_back(original.component);
    const config::Component& component = *graph_.find(original.component);
    Copy& copy = action_.edits() ? router.replace(original) : original;
    apply_edit(router, index, copy);
    note(router, copy, EventType::reprocessed);
    if (copy.stage == Stage::send) {
      start_afresh(copy, component.name);
      router.enter(copy, component);
    } else if (copy.stage == Stage::route_reply) {
      router.follow(copy, component.on_reply, Stage::route_reply);
    } else {
      if (component.properties) change_properties(copy, properties_at_input_again(component, index, copy), now_.wall);
      router.go_onward(copy, component);
    }
  }

  // Makes a new version of the source, and queues it at an output where it has been before.
  Copy& send_again(Router& router, size_t source, const config::Component& output, EventType why) {
    Copy& again = router.spawn(tree_[source], "");
    start_afresh(again, output.name);
    again.component = output.name;
    apply_edit(router, source, again);
    router.enter(again, output);
    note(router, again, why);
    return again;
  }

  // A copy that a fallback took goes again to the output that failed it, and leaves that one's Failed Archive.
  void reprocess_from_archive(size_t index) {
    const ActionRules::ArchivedFailure failure = *rules_.archived_failure(index);
    const FailureMark& mark = *failure.mark;
    if (!sent_again_.emplace(failure.failed_copy, mark.output).second) return;
    if (marked_.empty()) {
      for (size_t i = 0; i < tree_.size(); ++i) {
        for (const FailureMark& each : tree_[i].marks) marked_.emplace(rules_.copy_that_failed(i, each), i);
      }
    }
    const auto is_it = [&](const FailureMark& each) { return each.output == mark.output && each.time == mark.time; };
    CopyIndexes holders;
    for (auto [each, end] = marked_.equal_range(failure.failed_copy); each != end; ++each) {
      if (std::ranges::any_of(tree_[each->second].marks, is_it)) holders.push_back(each->second);
    }
    if (std::ranges::any_of(holders, [&](size_t holder) { return tree_[holder].state == CopyState::pending; })) {
      plan_.result = {ActionResult::Kind::wrong_state, "The message is still in the Failed Queue."};
      return;
    }
    for (const size_t holder : holders) std::erase_if(change(holder).copy.marks, is_it);
    auto [copy, router, outputs] = change(index);
    outputs.push_back(mark.output);
    // The fallback has not received the copy, and must not get it from the Error Queue as well.
    if (copy.state == CopyState::error) copy.state = CopyState::continued;
    send_again(router, failure.source, *graph_.find(mark.output), EventType::reprocessed).is_resend = false;
  }

  // Notes on an ended copy that another one carries its content, so that a repeat of the action leaves it alone. The
  // event names no job, since a job follows only the copies that it has queued.
  void cover(size_t index, EventType type, std::string detail = {}) {
    auto [copy, router, outputs] = change(index);
    note(router, copy, type, std::move(detail)).job = 0;
  }

  void resend(size_t index) {
    const ActionRules::ResendSource source = *rules_.resend_source(index);
    // The parts that on_success made of a copy all lead back to it, and its receiver gets it once.
    size_t first_version = source.copy;
    while (tree_.earlier_version(first_version) != CopyTree::kNone)
      first_version = tree_.earlier_version(first_version);
    if (!sent_again_.emplace(first_version, source.output->name).second) return cover(index, EventType::resent);
    auto [copy, router, outputs] = change(index);
    outputs.push_back(source.output->name);
    // The new version is then not this copy's own, so only an event can change this copy's entity tag.
    if (tree_[source.copy].suffix != copy.suffix) cover(index, EventType::resent);
    send_again(router, source.copy, *source.output, EventType::resent).is_resend = true;
  }

  void redirect(size_t index) {
    const bool is_first = sent_again_.emplace(rules_.first_holder_of_content(index), action_.to).second;
    if (!is_first && !is_unfinished(tree_[index])) return cover(index, EventType::redirected, action_.to);
    auto [copy, router, outputs] = change(index);
    outputs.push_back(copy.component);
    const Instant due = is_delayed(copy, now_.instant) ? copy.due : now_.instant;
    Copy& moving = is_unfinished(copy) ? copy : router.spawn(copy, "");
    note(router, moving, EventType::redirected, action_.to);
    moving.visits.clear();
    moving.expires = moving.awaited_until = kNever;
    moving.is_resend = false;
    router.enter(moving, *graph_.find(action_.to));
    moving.due = due;
  }

  void edit(size_t index) {
    auto [original, router, outputs] = change(index);
    outputs.push_back(original.component);
    Copy& copy = router.replace(original);
    apply_edit(router, index, copy);
    if (copy.state == CopyState::error) copy.error_time = now_.wall;
    const config::Component* at = graph_.find(copy.component);
    if (at != nullptr && at->role == config::Role::output) copy.destination = output_settings_of(*at).destination(copy);
  }

  void skip_wait(size_t index) {
    const Copy& waiting = tree_[index];
    if (action_.keeps_delays && is_delayed(waiting, now_.instant)) return;
    // A copy that is due, or will be before this is stored, may be in flight, and must not be sent twice.
    if (waiting.due <= now_.instant + 2 * kCommitMargin) return note_if_queued(waiting);
    auto [copy, router, outputs] = change(index);
    outputs.push_back(copy.component);
    changes_[index].mutation.stale_from = copy.due - kCommitMargin;
    note(router, copy, EventType::wait_skipped);
    copy.due = now_.instant;
    // A delayed copy of an ordered output is ranked by the end of its delay.
    if (copy.rank > copy.due) copy.rank = kNever;
  }

  void cancel(size_t index) {
    auto [copy, router, outputs] = change(index);
    outputs.push_back(copy.component);
    note(router, copy, EventType::cancelled);
    router.end(copy, CopyState::cancelled);
  }

  void reinject(const CopyIndexes& copies) {
    for (size_t i = 0; i < tree_.size(); ++i) {
      if (tree_[i].state == CopyState::error) change(i).copy.state = CopyState::continued;
    }
    const size_t source = rules_.reinject_source();
    for (size_t i = source + 1; i < tree_.size(); ++i) {
      if (!began_with(tree_[i], EventType::edited) || is_callback(tree_[i])) continue;
      plan_.result.reason =
          "An edit of what a filter or a reply had made of the message does not go through the input.";
    }
    auto [old, router, outputs] = change(source);
    for (const size_t index : copies) {
      if (copies.size() == 1 || tree_.is_leaf(index)) outputs.push_back(tree_[index].component);
    }
    const config::Component& input = *graph_.find(old.content->arrival.input);
    Copy& fresh = router.spawn(old, "");
    start_afresh(fresh, input.name);
    fresh.suffix.clear();
    fresh.is_resend = false;
    fresh.component = input.name;
    if (input.properties) fresh.properties = properties_at_input_again(input, source, fresh);
    note(router, fresh, EventType::reinjected);
    router.go_onward(fresh, input);
  }

  void remove(const CopyIndexes& copies) {
    std::vector<bool> goes(tree_.size());
    for (const size_t index : copies) {
      for (size_t i = index; i != CopyTree::kNone && (i == index || !tree_.is_current(i)); i = tree_.earlier_version(i))
        goes[i] = true;
    }
    bool is_any_left = false;
    for (size_t i = 0; i < tree_.size(); ++i) {
      if (tree_.is_report(i) && tree_.origin(i) != CopyTree::kNone && goes[tree_.origin(i)]) goes[i] = true;
      is_any_left |= !goes[i] && tree_.is_leaf(i);
    }
    for (size_t i = 0; is_any_left && i < tree_.size(); ++i) {
      if (goes[i] && tree_[i].state != CopyState::deleted) leave_tombstone(i);
    }
    for (const size_t index : copies) {
      if (copies.size() == 1 || tree_.is_leaf(index))
        change(is_any_left ? index : 0).outputs.push_back(tree_[index].component);
    }
    if (is_any_left) return;
    change(0);
    changes_[0].mutation.kind = Mutation::Kind::remove;
  }

  // Other copies may share a deleted copy's content or descend from it, so a tombstone stays until the message goes.
  void leave_tombstone(size_t index) {
    auto [copy, router, outputs] = change(index);
    copy = {.id = copy.id,
            .suffix = copy.suffix,
            .content = copy.content,
            .state = CopyState::deleted,
            .component = copy.component,
            .owner = copy.owner,
            .flow_limits = copy.flow_limits,
            .identity = copy.identity,
            .handle = copy.handle};
    if (tree_.is_current(index)) note(router, copy, EventType::deleted);
  }

  const config::Graph& graph_;
  const CopyTree& tree_;
  const Action& action_;
  const ActionRules rules_;
  const ClockReading now_;

  ActionPlan plan_;
  std::map<size_t, ActionPlan::Change> changes_;
  Objection bad_edit_;
  // Which copy's content has been queued for which output.
  std::set<std::pair<size_t, std::string>> sent_again_;
  // Maps a copy that failed to the copies that carry that failure's mark.
  std::multimap<size_t, size_t> marked_;
};

CopyIndexes keyed_copies(const CopyTree& tree, const CopySelection& selection) {
  const std::set<uint64_t> keys(selection.keys.begin(), selection.keys.end());
  CopyIndexes copies;
  for (size_t i = 0; i < tree.size(); ++i) {
    if (keys.contains(tree.key(i)) && is_within(tree[i], selection.suffix) && tree[i].state != CopyState::deleted)
      copies.push_back(i);
  }
  return copies;
}

bool has_other_etag(const Action& action, const Message& message, const CopySelection& selection,
                    const CopyIndexes& keyed) {
  if (selection.etag.empty()) return false;
  const ScopedMessage seen(message, action.actor.readable);
  return selection.etag !=
         (keyed.empty() ? etag_within(seen.tree(), selection.suffix) : etag_of_copy(seen.tree(), keyed.front()));
}

// One body cannot be right for the parts of a split, which may be about different people.
Objection unless_one_body(const CopyTree& tree, const CopyIndexes& copies) {
  const auto differs = [&](size_t index) { return tree[index].content->body != tree[copies.front()].content->body; };
  if (std::ranges::none_of(copies, differs)) return std::nullopt;
  return ActionResult{ActionResult::Kind::wrong_state,
                      "The message's copies have different bodies: give the id of the copy to edit."};
}

// After a crash, a job meets again the messages that it had changed but not yet counted.
bool was_changed_by(uint64_t job, const Message& message) {
  return job != 0 && std::ranges::any_of(message.copies, [&](const Copy& copy) {
           return std::ranges::count(copy.events, job, &Event::job) > 0;
         });
}

}  // namespace

bool reads_fields(const config::Graph& graph, const Action& action, const Message& message) {
  const auto has_properties = [&](std::string_view name) {
    const config::Component* input = graph.find(name);
    return input != nullptr && input->properties;
  };
  if (action.kind == Action::Kind::reinject) return has_properties(message.root().content->arrival.input);
  return action.kind == Action::Kind::reprocess && std::ranges::any_of(message.copies, [&](const Copy& copy) {
           return copy.state == CopyState::error && has_properties(copy.component);
         });
}

Result<ActionPlan, ActionResult> plan_action(const config::Graph& graph, const Action& action, const Message& message,
                                             const CopySelection& selection, ClockReading now) {
  const CopyTree tree(message);
  const ActionRules rules(graph, tree, action);
  CopyIndexes copies = keyed_copies(tree, selection);
  if (copies.empty() && !selection.keys.empty())
    return ActionResult{ActionResult::Kind::not_found, "There is no such copy."};
  if (has_other_etag(action, message, selection, copies)) {
    return ActionResult{ActionResult::Kind::changed, "The message has changed since it was read: read it again."};
  }
  if (selection.keys.empty()) {
    auto meant = rules.copies_meant_by(selection.suffix);
    if (!meant) return meant.error();
    copies = std::move(*meant);
    if (Objection mixed = action.body ? unless_one_body(tree, copies) : std::nullopt) return *mixed;
  }

  const size_t has_moved_on = std::erase_if(
      copies, [&](size_t i) { return action.as_of && (tree.changed_at(i) >= *action.as_of || !tree.is_current(i)); });
  if (copies.empty() || (has_moved_on > 0 && action.kind == Action::Kind::reinject)) {
    return ActionPlan{.result = {.copies = was_changed_by(action.actor.job, message) ? 1U : 0U}};
  }

  Objection objection;
  if (action.kind == Action::Kind::reinject) {
    if ((objection = rules.objection_to_reinjecting(copies))) return *objection;
  } else if (!selection.keys.empty()) {
    // A job's copies are judged one by one, so an objection to one leaves the others selected.
    std::erase_if(copies, [&](size_t index) {
      const Objection own = rules.objection_to(index);
      if (own) objection = own;
      return own.has_value();
    });
    if (copies.empty()) return *objection;
  }
  Result<ActionPlan, ActionResult> plan = ActionPlanner(graph, tree, action, now).plan(std::move(copies));
  if (plan && objection)
    std::tie(plan->result.kind, plan->result.reason) = std::tie(objection->kind, objection->reason);
  return plan;
}

}  // namespace safegate::engine
