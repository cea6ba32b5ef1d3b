#include "admin/job_run.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "admin/audit_entry.h"
#include "admin/job_selection.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "message/copy_tree.h"

namespace safegate::admin {
namespace {

// A slice is stored with the job, so one takes no more messages once it has this many copies.
constexpr size_t kSliceMessages = 400, kSliceCopies = 4000;
// An edit holds the old and the new bodies of its whole slice in memory.
constexpr size_t kSliceEdits = 16, kSliceBodyBytes = 8 * kMiB;
constexpr Duration kFollowingTimeBudget = 10ms;

size_t slice_size(const engine::Action& action) {
  if (!action.edits()) return kSliceMessages;
  return std::clamp<size_t>(kSliceBodyBytes / (action.body ? action.body->size() + 1 : 1), 1, kSliceEdits);
}

// Every node has the copies that are pending or have failed, but only one may have those that have ended.
bool acts_on_history(const engine::Action& action) {
  using enum engine::Action::Kind;
  return action.kind != cancel && action.kind != retry_now && action.kind != edit;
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
  bool waits = false, has_arrived = false;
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
  if (progress.is_counting) return;
  if (Result<std::unique_ptr<JobList>> list = JobList::open(deps_.files.list_path(job_))) {
    list_ = std::move(*list);
    count_results();
    choose_slice();
    return progress.is_settled() ? save() : save_progress();
  }
  // Only the list tells which messages the job has queued.
  progress.count(JobResult::unknown) += std::exchange(progress.count(JobResult::queued), 0);
  progress.ended ? save() : prepare_to_list_again();
}

void JobRun::prepare_to_list_again() {
  JobProgress& progress = job_.progress;
  // A record of 0.1.0 does not say how far the job had come, so the messages that it left unchanged are met again.
  if (job_.slice.empty()) {
    for (const JobResult result : {JobResult::refused, JobResult::skipped})
      progress.count(JobResult::waiting) += std::exchange(progress.count(result), 0);
  }
  std::ranges::copy(progress.messages, job_.earlier.begin());
  progress.is_counting = true;
}

void JobRun::count_results() {
  JobProgress& progress = job_.progress;
  std::ranges::copy(job_.earlier, progress.messages);
  const std::span<const JobEntry> entries = list_->entries();
  for (size_t i = 0; i < entries.size(); ++i) {
    if (i == 0 || entries[i].id() != entries[i - 1].id()) ++progress.count(entries[i].result);
  }
}

void JobRun::save() {
  if (job_.progress.is_settled()) list_.reset();
  is_interrupted_ = is_interrupted_ || !deps_.store.save(job_);
}

void JobRun::save_progress() { is_interrupted_ = is_interrupted_ || !deps_.store.save_progress(job_); }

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
  const std::unique_ptr<ClusterView> cluster_view = is_in_cluster() ? deps_.control.cluster()->cluster_view() : nullptr;
  // A node that may be behind the others would miss messages.
  is_interrupted_ = cluster_view && std::ranges::count(cluster_view->unanswered(), kUnansweredBroker) > 0;
  if (is_interrupted_) return;
  const Status appended = append_some(cluster_view ? *cluster_view : deps_.reader);
  if (progress.ended) return;
  if (!appended) {
    if (std::exchange(is_list_in_memory_, true)) return end(appended.error().message);
    log::warn("admin: {} keeps its list in memory: {}", job_id(progress.number), appended.error().message);
    deps_.files.erase_list(job_);
    return list_.reset();
  }
  if (cluster_view) note_missing_history(*cluster_view);
  if (!cursor_.empty()) return save_progress();
  progress.is_counting = false;
  const uint64_t expected = std::exchange(job_.earlier[static_cast<size_t>(JobResult::waiting)], 0);
  // A message that changes between two pages of the search can be on both.
  count_results();
  // The messages that waited in an earlier list and are not in this one have moved on.
  const uint64_t moved_on = expected - std::min(expected, progress.count(JobResult::waiting));
  job_.earlier[static_cast<size_t>(JobResult::skipped)] += moved_on;
  progress.count(JobResult::skipped) += moved_on;
  choose_slice();
  job_.slice.empty() ? end() : save();
}

void JobRun::note_missing_history(const ClusterView& view) {
  if (!acts_on_history(spec_.action)) return;
  std::vector<std::string> missing = view.missing();
  std::erase(missing, kUnansweredBroker);
  if (missing.empty()) return;
  job_.progress.failed = true;
  job_.progress.last_error = fmt::format("{} did not answer, so its finished messages are left out", missing.front());
}

// Returns an error only if the list cannot be written. For any other fault it ends the job.
Status JobRun::append_some(const engine::MessageReader& reader) {
  JobProgress& progress = job_.progress;
  std::vector<JobEntry> entries;
  // The search may no longer find the stored slice, whose results are still to be counted.
  std::set<MessageId> in_slice;
  for (const JobEntry& entry : job_.slice) in_slice.insert(entry.id());
  if (!list_) {
    if (is_in_cluster()) job_.list = random_number();
    auto list = JobList::create(is_list_in_memory_ ? "" : deps_.files.list_path(job_));
    if (!list) return list.error();
    list_ = std::move(*list);
    cursor_.clear();
    entries = job_.slice;
    listed_ = in_slice.size();
  }
  const auto graph = deps_.control.graph();
  std::string refusal;
  const Result<std::string> next =
      visit_covered(reader, spec_, cursor_, [&](const Message& message, const engine::CopySelection& copies) {
        const MessageId& id = copies.id;
        JobEntry entry{message.root().content->arrival.time, id.run, id.sequence, 0, id.store};
        if (in_slice.contains(id) || (!job_.slice.empty() && entry.order() < job_.slice.front().order())) return;
        if (refusal.empty()) refusal = reason_to_refuse_spec(*graph, spec_, message, copies);
        for (const uint64_t key : copies.keys) entries.emplace_back(entry).key = key;
        ++listed_;
      });
  progress.count(JobResult::waiting) = std::max(listed_, job_.earlier[static_cast<size_t>(JobResult::waiting)]);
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

void JobRun::choose_slice() {
  job_.slice.clear();
  slice_firsts_.clear();
  while (!job_.progress.ended && slice_firsts_.size() < slice_size(spec_.action) && job_.slice.size() < kSliceCopies) {
    const std::span<JobEntry> entries = next_with(JobResult::waiting);
    if (entries.empty()) break;
    slice_firsts_.push_back(entries.data());
    job_.slice.insert(job_.slice.end(), entries.begin(), entries.end());
  }
}

void JobRun::act_on_some() {
  using Kind = engine::ActionResult::Kind;
  JobProgress& progress = job_.progress;
  std::vector<engine::CopySelection> selections;
  for (const JobEntry& entry : job_.slice) {
    if (selections.empty() || selections.back().id != entry.id()) selections.push_back({entry.id()});
    selections.back().keys.push_back(entry.key);
  }
  if (!record_slice(selections)) return end("the audit trail (admin.audit) cannot be written");
  const std::vector<engine::ActionResult> results = deps_.control.apply(spec_.action, selections);
  if (is_in_cluster()) {
    // The slice can be repeated, since `as_of` spares the copies that it has changed.
    is_interrupted_ = std::ranges::count(results, Kind::unavailable, &engine::ActionResult::kind) > 0;
    if (is_interrupted_) return;
    const auto lost = std::ranges::find(results, Kind::not_found, &engine::ActionResult::kind);
    if (lost != results.end() && spec_.filter.implied_queue() != engine::FailureQueue::error) {
      const std::unique_ptr<ClusterView> view = deps_.control.cluster()->cluster_view();
      view->find(selections[lost - results.begin()].id, engine::ReadDepth::without_bodies);
      note_missing_history(*view);
    }
  }
  std::string failure;
  std::vector<std::string> unchanged;
  for (size_t i = 0; i < results.size(); ++i) {
    JobEntry& first = *slice_firsts_[i];
    set_result(first, result_of_action(results[i], progress.sends));
    progress.waiting.add(results[i]);
    if (first.result == JobResult::refused || first.result == JobResult::skipped) {
      unchanged.push_back(selections[i].id.text());
    }
    if (first.result != JobResult::refused) continue;
    const std::string error = fmt::format("{}: {}", selections[i].id.text(), results[i].reason);
    if (!progress.failed) progress.last_error = error;
    // The job must end here, since going on would send later messages ahead of this one.
    if (results[i].kind == Kind::unavailable) failure = error;
  }
  if (deps_.audit.is_on() && !unchanged.empty()) {
    Json entry = job_entry(progress, unchanged);
    add_outcome(entry, {.status = 409});
    deps_.audit.record(entry);
  }
  choose_slice();
  !failure.empty() || job_.slice.empty() ? end(failure) : save_progress();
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
  job_.slice = {};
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
  // Every node has what a job has queued, but for the ended parts of a large message.
  std::unique_ptr<ClusterView> cluster_view;
  const auto find = [&](const MessageId& id) {
    std::optional<Message> own = deps_.reader.find(id, engine::ReadDepth::without_bodies);
    if (!is_in_cluster() || (own && !own->is_in_parts())) return own;
    if (!cluster_view) cluster_view = deps_.control.cluster()->cluster_view();
    return cluster_view->find(id, engine::ReadDepth::without_bodies);
  };
  const uint64_t queued_before = job_.progress.count(JobResult::queued);
  bool has_followed_all = false;
  for (const Instant deadline = now() + kFollowingTimeBudget; !has_followed_all && now() < deadline;) {
    const std::span<JobEntry> entries = next_with(JobResult::queued);
    if (!entries.empty()) {
      const std::optional<Message> message = find(entries.front().id());
      set_result(entries.front(), message ? outcome_of_job(job_.progress.number, *message) : JobResult::unknown);
    }
    has_followed_all = entries.empty() || job_.progress.is_settled();
  }
  if (has_followed_all) position_ = 0;
  if (job_.progress.count(JobResult::queued) != queued_before) job_.progress.is_settled() ? save() : save_progress();
  return has_followed_all;
}

}  // namespace safegate::admin
