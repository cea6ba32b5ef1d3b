#include "admin/job_run.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "admin/audit_entry.h"
#include "admin/job_selection.h"
#include "base/log.h"
#include "base/units.h"
#include "message/copy_tree.h"

namespace safegate::admin {
namespace {

constexpr size_t kSliceMessages = 400;
// An edit holds the old and the new bodies of its whole slice in memory.
constexpr size_t kSliceEdits = 16, kSliceBodyBytes = 8 * kMiB;
constexpr Duration kFollowingTimeBudget = 10ms;

size_t slice_size(const engine::Action& action) {
  if (!action.edits()) return kSliceMessages;
  return std::clamp<size_t>(kSliceBodyBytes / (action.body ? action.body->size() + 1 : 1), 1, kSliceEdits);
}

std::unique_ptr<ClusterView> cluster_view_of(const Control& control) {
  return control.cluster() != nullptr ? control.cluster()->cluster_view() : nullptr;
}

JobResult result_of_action(const engine::ActionResult& result, bool sends) {
  if (result.kind == engine::ActionResult::Kind::not_found) return JobResult::skipped;
  if (result.kind != engine::ActionResult::Kind::done) return JobResult::refused;
  if (result.copies == 0) return JobResult::skipped;
  return sends ? JobResult::queued : JobResult::changed;
}

// Returns what has become of the copies that a job queued, and of those made from them since.
JobResult outcome_of_job(uint64_t job, const Message& message) {
  const CopyTree tree(message);
  std::vector<bool> is_its(tree.size());
  bool waits = message.has_absent_copies(), has_arrived = false;
  for (size_t i = 0; i < tree.size(); ++i) {
    const Copy& copy = tree[i];
    const auto queued = std::ranges::find(copy.events, job, &Event::job);
    // A later resend or redirect is not the job's, though it is made from the job's copy.
    const bool is_inherited = tree.parent(i) != CopyTree::kNone && is_its[tree.parent(i)] &&
                              (tree[tree.parent(i)].state == CopyState::continued);
    is_its[i] = is_inherited || queued != copy.events.end();
    if (!is_its[i]) continue;
    const auto is_failure = [](const Event& event) {
      return event.type == EventType::failed || event.type == EventType::error_queue ||
             event.type == EventType::cancelled;
    };
    if (std::any_of(is_inherited ? copy.events.begin() : queued, copy.events.end(), is_failure))
      return JobResult::failed_again;
    waits |= copy.state == CopyState::pending;
    has_arrived |= copy.state == CopyState::finished;
  }
  return waits ? JobResult::queued : has_arrived ? JobResult::delivered : JobResult::unknown;
}

}  // namespace

JobRun::JobRun(Dependencies deps, StoredJob job, Result<JobSpec> spec) : deps_(deps), job_(std::move(job)) {
  if (spec) spec_ = std::move(*spec);
  resume();
  if (!spec && !job_.progress.ended) end(spec.error().message);
}

// The list is newer than the record, since each result is written to it at once.
void JobRun::resume() {
  JobProgress& progress = job_.progress;
  if (progress.is_counting || is_settled()) return;
  Result<std::unique_ptr<JobList>> list = JobList::open(deps_.files.list_path(progress.number));
  if (!list) {
    progress.count(JobResult::unknown) += std::exchange(progress.count(JobResult::queued), 0);
    if (!progress.ended) end(list.error().message);
    return;
  }
  list_ = std::move(*list);
  count_results();
}

void JobRun::count_results() {
  JobProgress& progress = job_.progress;
  std::ranges::fill(progress.messages, 0);
  const std::span<const JobEntry> entries = list_->entries();
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || entries[i].id() != entries[i - 1].id()) ++progress.count(entries[i].result);
  }
}

void JobRun::save() {
  if (is_settled()) {
    list_.reset();
    deps_.files.erase_list(job_.progress.number);
  }
  // A full disk must not stop the job that is to empty it.
  if (const Status saved = deps_.files.save(job_); !saved) {
    log::warn("admin: {} is not stored, so a restart would end it: {}", job_id(job_.progress.number),
              saved.error().message);
  }
}

void JobRun::work() {
  try {
    job_.progress.is_counting ? list_some() : act_on_some();
  } catch (const std::exception& error) {
    end(error.what());
  }
}

void JobRun::cancel() {
  job_.progress.cancelled = true;
  end();
}

void JobRun::list_some() {
  JobProgress& progress = job_.progress;
  const std::unique_ptr<ClusterView> cluster_view = cluster_view_of(deps_.control);
  const Status appended = append_some(cluster_view ? *cluster_view : deps_.reader);
  if (progress.ended) return;
  if (!appended) {
    if (std::exchange(is_list_in_memory_, true)) return end(appended.error().message);
    log::warn("admin: {} keeps its list in memory: {}", job_id(progress.number), appended.error().message);
    deps_.files.erase_list(progress.number);
    return list_.reset();
  }
  // Every node has the whole Error Queue, so a search of that misses nothing when a node does not answer.
  if (cluster_view && !cluster_view->unanswered().empty() &&
      spec_.filter.implied_queue() != engine::FailureQueue::error) {
    progress.failed = true;
    progress.last_error =
        fmt::format("{} did not answer, so its messages are left out", cluster_view->unanswered().front());
  }
  if (!cursor_.empty()) return;
  progress.is_counting = false;
  // A message that changes between two pages of the search can be on both.
  count_results();
  save();
}

// Returns an error only if the list cannot be written. For any other fault it ends the job.
Status JobRun::append_some(const engine::MessageReader& reader) {
  JobProgress& progress = job_.progress;
  if (!list_) {
    auto list = JobList::create(is_list_in_memory_ ? "" : deps_.files.list_path(progress.number));
    if (!list) return list.error();
    list_ = std::move(*list);
    cursor_.clear();
    progress.count(JobResult::waiting) = 0;
  }
  const auto graph = deps_.control.graph();
  std::vector<JobEntry> entries;
  std::string refusal;
  const Result<std::string> next =
      visit_covered(reader, spec_, cursor_, [&](const Message& message, const engine::CopySelection& copies) {
        if (refusal.empty()) refusal = reason_to_refuse_spec(*graph, spec_, message, copies);
        const MessageId& id = copies.id;
        for (const uint64_t key : copies.keys)
          entries.push_back({message.root().content->arrival.time, id.run, id.sequence, key, id.store});
        ++progress.count(JobResult::waiting);
      });
  if (!next || !refusal.empty()) {
    end(next ? refusal : next.error().message);
    return Ok{};
  }
  cursor_ = *next;
  if (Status appended = list_->append(entries); !appended) return appended;
  return cursor_.empty() ? list_->sort() : Ok{};
}

std::span<JobEntry> JobRun::next_with(JobResult result) {
  const std::span<JobEntry> entries = list_->entries();
  while (position_ < entries.size()) {
    const size_t first = position_;
    while (position_ < entries.size() && entries[position_].id() == entries[first].id()) ++position_;
    if (entries[first].result == result) return entries.subspan(first, position_ - first);
  }
  return {};
}

void JobRun::set_result(JobEntry& first, JobResult result) {
  --job_.progress.count(first.result);
  ++job_.progress.count(first.result = result);
}

Status JobRun::record_slice(std::span<const engine::CopySelection> selections) {
  if (!deps_.audit.is_on() || selections.empty()) return Ok{};
  std::vector<std::string> ids;
  for (const engine::CopySelection& selection : selections) ids.push_back(selection.id.text());
  return deps_.audit.record_change(job_entry(job_.progress, ids));
}

void JobRun::act_on_some() {
  JobProgress& progress = job_.progress;
  std::vector<JobEntry*> firsts;
  std::vector<engine::CopySelection> selections;
  while (selections.size() < slice_size(spec_.action)) {
    const std::span<JobEntry> entries = next_with(JobResult::waiting);
    if (entries.empty()) break;
    firsts.push_back(entries.data());
    engine::CopySelection& selection = selections.emplace_back(engine::CopySelection{entries.front().id()});
    for (const JobEntry& entry : entries) selection.keys.push_back(entry.key);
  }
  if (!record_slice(selections)) return end("the audit trail (admin.audit) cannot be written");
  const std::vector<engine::ActionResult> results = deps_.control.apply(spec_.action, selections);
  std::string failure;
  std::vector<std::string> unchanged;
  for (size_t i = 0; i < results.size(); ++i) {
    set_result(*firsts[i], result_of_action(results[i], progress.sends));
    progress.waiting.add(results[i]);
    if (firsts[i]->result == JobResult::refused || firsts[i]->result == JobResult::skipped) {
      unchanged.push_back(selections[i].id.text());
    }
    if (firsts[i]->result != JobResult::refused) continue;
    const std::string error = fmt::format("{}: {}", selections[i].id.text(), results[i].reason);
    if (!progress.failed) progress.last_error = error;
    // The job must end here, since going on would send later messages ahead of this one.
    if (results[i].kind == engine::ActionResult::Kind::unavailable) failure = error;
  }
  if (deps_.audit.is_on() && !unchanged.empty()) {
    Json entry = job_entry(progress, unchanged);
    add_outcome(entry, {.status = 409});
    deps_.audit.record(entry);
  }
  if (!failure.empty() || progress.count(JobResult::waiting) == 0) end(failure);
}

void JobRun::end(std::string failure) {
  JobProgress& progress = job_.progress;
  if (!failure.empty()) {
    progress.failed = true;
    progress.last_error = std::move(failure);
  }
  progress.ended = wall_now();
  progress.is_counting = false;
  job_.spec = {};
  spec_ = {};
  position_ = 0;
  log::info("admin: {} {}: {} matched, {} done, {} failed", job_id(progress.number),
            progress.failed      ? "has failed"
            : progress.cancelled ? "was cancelled"
                                 : "has ended",
            progress.matched(), progress.done(), progress.count(JobResult::refused));
  save();
}

bool JobRun::follow() {
  const std::unique_ptr<ClusterView> cluster_view = cluster_view_of(deps_.control);
  const engine::MessageReader& reader = cluster_view ? *cluster_view : deps_.reader;
  for (const Instant deadline = now() + kFollowingTimeBudget; now() < deadline;) {
    const std::span<JobEntry> entries = next_with(JobResult::queued);
    if (entries.empty()) {
      position_ = 0;
      return true;
    }
    const MessageId id = entries.front().id();
    const std::optional<Message> message = reader.find(id, engine::ReadDepth::without_bodies);
    // No node has a message that waits in the broker.
    if (!message && id.is_external()) continue;
    set_result(entries.front(), message ? outcome_of_job(job_.progress.number, *message) : JobResult::unknown);
    if (!is_settled()) continue;
    save();
    return true;
  }
  return false;
}

}  // namespace safegate::admin
