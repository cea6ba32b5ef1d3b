#include "app/action_executor.h"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <mutex>
#include <numeric>
#include <set>

#include "base/units.h"
#include "cluster/node.h"
#include "cluster/replica/records.h"
#include "engine/action_plan.h"
#include "shard/shard.h"
#include "store/external_index.h"

namespace safegate::app {
namespace {

using engine::ActionResult;
using engine::CommitResult;
using engine::Mutation;

// A message that is retried every few milliseconds can change between the reading and the commit again and again.
constexpr int kMaxRounds = 50;
// A cluster puts a message that has ended into the log whole, so a job's slice of large ones takes several commits.
constexpr uint64_t kBodyBytesPerCommit = 8 * kMiB;
constexpr std::string_view kNotConfirmed = "The broker has not confirmed the change, which may yet take effect.";
constexpr std::string_view kNoRoom = "The change could not be stored: the disk is full.";

bool repeats_on_changed_copies(engine::Action::Kind kind) {
  return kind != engine::Action::Kind::cancel && kind != engine::Action::Kind::reinject;
}

// Returns the number that tells a copy from the others of its message.
uint64_t number_of(const Copy& copy) { return copy.is_external() ? copy.identity.key : copy.handle.sequence; }

// A local store has these bodies already, and a job's slice of them could fill the memory.
void drop_stored_bodies(Mutation& mutation) {
  mutation.each_copy([](const std::unique_ptr<Copy>& copy) {
    const Content& whole = *copy->content;
    if (whole.body.empty() || copy->handle.content_owner == 0) return;
    copy->content =
        std::make_shared<Content>(Content{whole.arrival, whole.method, whole.path, whole.headers, {}, whole.delivery});
  });
}

// Gathers the commit results for request ids 0 to count - 1.
class CommitResultCollector final : public engine::CommitListener {
 public:
  explicit CommitResultCollector(size_t count) : commit_results_(count), missing_(count) {}

  void on_commit_result(uint64_t request_id, CommitResult commit_result, const MessageId& /*id*/) override {
    const std::lock_guard lock(mutex_);
    commit_results_[request_id] = commit_result;
    if (--missing_ == may_be_missing_) complete_.notify_one();
  }

  void wait_for_all_but(size_t count) {
    std::unique_lock lock(mutex_);
    may_be_missing_ = count;
    complete_.wait(lock, [&] { return missing_ <= count; });
  }

  std::vector<CommitResult> wait() {
    wait_for_all_but(0);
    return std::move(commit_results_);
  }

 private:
  std::mutex mutex_;
  std::condition_variable complete_;
  std::vector<CommitResult> commit_results_;
  size_t missing_;
  size_t may_be_missing_ = 0;
};

bool enters_ordered_output(const config::Graph& graph, Mutation& mutation) {
  bool enters = false;
  mutation.each_copy([&](const std::unique_ptr<Copy>& copy) {
    const config::Component* at = copy->state == CopyState::pending ? graph.find(copy->component) : nullptr;
    enters |= at != nullptr && at->ordered && copy->rank == kNever;
  });
  return enters;
}

// An operator must not take a message for erased while a silent node may have it. A job names such a node by itself.
ActionResult result_of_absence(const engine::Action& action, const std::vector<std::string>& unanswered) {
  if (unanswered.empty() || action.actor.job != 0) return {ActionResult::Kind::not_found, "There is no such message."};
  return {ActionResult::Kind::unavailable,
          "No node that answers has the message, but " + unanswered.front() + " does not answer, and may have it."};
}

// One selection's progress through the rounds of planning and committing.
struct SelectionProgress {
  // Returns the changes that are yet to be stored.
  std::vector<engine::ActionPlan::Change> plan(const config::Graph& graph, const engine::Action& action,
                                               const ActionExecutor& executor) {
    using enum engine::ReadDepth;
    std::vector<std::string> unanswered;
    std::optional<Message> message =
        executor.find_to_change(selection.id, action.edits() ? whole : without_bodies, &unanswered);
    if (message && !action.edits() && engine::reads_fields(graph, action, *message))
      message = executor.find_to_change(selection.id, whole);
    bytes_read = message ? cluster::weight_of(*message) : 0;
    auto planned = message ? engine::plan_action(graph, action, *message, selection, Clock().read())
                           : result_of_absence(action, unanswered);
    if (!has_changed) result = planned ? planned->result : planned.error();
    if (!planned) return {};
    // Repeating the action on a copy that was changed in an earlier round would send that copy twice.
    if (has_changed && repeats_on_changed_copies(action.kind)) {
      std::erase_if(planned->changes,
                    [&](const auto& change) { return !conflicted.contains(number_of(*change.mutation.copy)); });
    }
    return std::move(planned->changes);
  }

  void take(CommitResult commit_result, uint64_t copy, size_t copies) {
    if (commit_result == CommitResult::conflict) {
      conflicted.insert(copy);
    } else if (commit_result == CommitResult::stored) {
      has_changed = true;
      // The action's own change has given the message another entity tag.
      selection.etag.clear();
      result.copies += copies;
    } else {
      result.kind = ActionResult::Kind::unavailable;
      result.reason = commit_result == CommitResult::full ? kNoRoom : kNotConfirmed;
    }
  }

  engine::CopySelection selection;
  ActionResult result;
  bool has_changed = false;
  std::set<uint64_t> conflicted;
  // About how large the message was when it was last read.
  uint64_t bytes_read = 0;
};

}  // namespace

std::optional<Message> ActionExecutor::find_to_change(const MessageId& id, engine::ReadDepth depth,
                                                      std::vector<std::string>* unanswered) const {
  return node_ != nullptr ? node_->find_to_change(id, depth, unanswered) : reader_.find(id, depth);
}

std::vector<ActionResult> ActionExecutor::apply(const config::Graph& graph, const engine::Action& action,
                                                std::span<const engine::CopySelection> selections) const {
  struct SubmittedMutation {
    SelectionProgress* progress;
    uint64_t copy;
    size_t copies;
  };
  std::vector<SelectionProgress> all;
  for (const engine::CopySelection& selection : selections) all.push_back({selection});

  const std::lock_guard lock(acting_);
  const auto has_conflict = [](const SelectionProgress& progress) { return !progress.conflicted.empty(); };
  for (int round = 0; round < kMaxRounds && (round == 0 || std::ranges::any_of(all, has_conflict)); ++round) {
    for (auto next = all.begin(); next != all.end();) {
      std::vector<Mutation> mutations;
      std::vector<SubmittedMutation> submitted;
      bool in_order = false;
      for (uint64_t bytes = 0; next != all.end() && (node_ == nullptr || bytes < kBodyBytesPerCommit); ++next) {
        if (round > 0 && !has_conflict(*next)) continue;
        for (engine::ActionPlan::Change& change : next->plan(graph, action, *this)) {
          submitted.push_back({&*next, number_of(*change.mutation.copy), change.outputs.size()});
          in_order |= enters_ordered_output(graph, change.mutation);
          if (!action.edits()) drop_stored_bodies(change.mutation);
          mutations.push_back(std::move(change.mutation));
        }
        next->conflicted.clear();
        bytes += next->bytes_read;
      }
      const std::vector<CommitResult> commit_results = commit(std::move(mutations), in_order);
      for (size_t i = 0; i < commit_results.size(); ++i)
        submitted[i].progress->take(commit_results[i], submitted[i].copy, submitted[i].copies);
      if (std::ranges::count(commit_results, CommitResult::unavailable) == 0) continue;
      // The later messages must not overtake those that may not have been stored.
      for (; next != all.end(); ++next) {
        if (round > 0 && !has_conflict(*next)) continue;
        next->conflicted.clear();
        next->take(CommitResult::unavailable, 0, 0);
      }
    }
  }

  std::vector<ActionResult> results;
  for (SelectionProgress& progress : all) {
    ActionResult& result = results.emplace_back(std::move(progress.result));
    if (progress.conflicted.empty()) continue;
    result.kind = ActionResult::Kind::wrong_state;
    result.reason = "The message keeps changing: stop its output, and try again.";
  }
  return results;
}

// An ordered output gives a copy its rank as the mutation is submitted. So with `in_order`, each store gets its next
// mutations only once the store before has committed its own. Otherwise a crash could keep a later copy and lose an
// earlier one, which the resumed job would then queue behind it.
std::vector<CommitResult> ActionExecutor::commit(std::vector<Mutation> mutations, bool in_order) const {
  if (node_ != nullptr) node_->add_bases(mutations);
  CommitResultCollector commit_results(mutations.size());
  for (size_t i = 0; i < mutations.size(); ++i) {
    mutations[i].commit_listener = &commit_results;
    mutations[i].request_id = i;
  }
  const auto store_of = [this](const Mutation& mutation) {
    return node_ != nullptr || mutation.copy->is_external() ? store::kExternalCopyStore : mutation.copy->id.store;
  };
  if (!in_order) std::ranges::stable_sort(mutations, {}, store_of);
  for (auto first = mutations.begin(); first != mutations.end();) {
    const uint32_t store = store_of(*first);
    const auto last =
        std::find_if(first, mutations.end(), [&](const Mutation& mutation) { return store_of(mutation) != store; });
    shards_[engine::shard_of(store, shards_.size())]->post(store, [first, last](shard::Scheduler& scheduler) {
      for (auto mutation = first; mutation != last; ++mutation) scheduler.submit(std::move(*mutation));
    });
    if (in_order) commit_results.wait_for_all_but(mutations.end() - last);
    first = last;
  }
  return commit_results.wait();
}

// A store applies its mutations in order, so empty ones serve as a barrier.
void ActionExecutor::await_commits() const {
  if (node_ != nullptr) node_->catch_up();
  std::vector<Mutation> mutations;
  for (uint32_t store = 0; store < stores_; ++store) {
    mutations.push_back({.kind = Mutation::Kind::count,
                         .copy = std::make_unique<Copy>(Copy{.id = {.store = store}, .state = CopyState::finished})});
  }
  commit(std::move(mutations));
}

CommitResult ActionExecutor::commit(Mutation mutation) const {
  std::vector<Mutation> mutations;
  mutations.push_back(std::move(mutation));
  return commit(std::move(mutations)).front();
}

Status ActionExecutor::apply_control(const std::string& component, engine::ControlChange::Kind kind) const {
  // Each store has its own counts. For stopping and starting, the latest change in any store holds.
  const size_t stores = kind == engine::ControlChange::Kind::reset_counts ? stores_ : 1;
  CommitResultCollector commit_results(stores);
  for (uint32_t store = 0; store < stores; ++store) {
    shards_[engine::shard_of(store, shards_.size())]->post(store, [&, store](shard::Scheduler& scheduler) {
      scheduler.submit(engine::ControlChange{component, kind, &commit_results, store});
    });
  }
  if (std::ranges::count(commit_results.wait(), CommitResult::full) > 0)
    return Error{std::string(node_ != nullptr ? kNotConfirmed : kNoRoom)};
  return Ok{};
}

}  // namespace safegate::app
