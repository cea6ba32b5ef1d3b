#include "admin/jobs.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "admin/access.h"
#include "admin/job_scope.h"
#include "base/log.h"
#include "base/random.h"
#include "base/units.h"
#include "message/message_parts.h"

namespace safegate::admin {
namespace {

constexpr size_t kSliceMessages = 400;
// An edit holds the old and the new bodies of its whole slice in memory.
constexpr size_t kSliceEdits = 16, kSliceBodyBytes = 8 * kMiB;
constexpr Duration kSlicePatience = 50ms;

// While senders are active a job rests for this many times as long as it worked. The least rest caps its rate, since
// delivering what it queued costs the shards more than the slice itself did.
constexpr int kRestFactor = 3;
constexpr Duration kLeastRest = 40ms, kLongestRest = 1s;
// Senders count as active for this long after a message.
constexpr Duration kQuietAfter = 1s;

size_t slice_size(const engine::Action& action) {
  if (action.kind != engine::Action::Kind::edit) return kSliceMessages;
  return std::clamp<size_t>(kSliceBodyBytes / (action.body ? action.body->size() + 1 : 1), 1, kSliceEdits);
}

}  // namespace

Jobs::Jobs(const engine::Archive& archive, engine::Control& control)
    : archive_(archive), control_(control), thread_([this] { work(); }) {}

Jobs::~Jobs() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
  for (const Running& job : running_) {
    log::warn("{} was cut short by the shutdown, with {} done", job.progress->id, job.progress->done);
  }
}

std::optional<JobProgress> Jobs::start(JobOrder order, std::shared_ptr<const User> user) {
  const WallTime started = wall_now();
  // What arrives or fails again from now on is left alone, so that the job ends.
  order.filter.until = std::min(order.filter.until.value_or(started), started);

  const std::lock_guard lock(mutex_);
  if (running_.size() >= kMostRunning) return std::nullopt;
  if (kept_.size() >= kMostKept) {
    kept_.erase(std::ranges::find_if(kept_, [](const JobProgress& job) { return job.ended.has_value(); }));
  }
  JobProgress& job = kept_.emplace_back(JobProgress{fmt::format("job-{:016x}", random_number()), order.action.kind});
  job.started = started;
  job.user = user->name;
  log::info("admin: {} begins to {} messages, by {}", job.id, action_name(job.action), job.user);
  running_.push_back({&job, std::move(order), std::move(user)});
  changed_.notify_one();
  return job;
}

std::optional<JobProgress> Jobs::cancel(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto job = std::ranges::find(kept_, id, &JobProgress::id);
  if (job == kept_.end()) return std::nullopt;
  if (!job->ended) job->cancelled = true;
  return *job;
}

std::optional<JobProgress> Jobs::find(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  const auto job = std::ranges::find(kept_, id, &JobProgress::id);
  if (job == kept_.end()) return std::nullopt;
  return *job;
}

std::vector<JobProgress> Jobs::list() const {
  const std::lock_guard lock(mutex_);
  return {kept_.rbegin(), kept_.rend()};
}

void Jobs::work() {
  pthread_setname_np(pthread_self(), "admin-jobs");
  uint64_t traffic = 0;
  Instant quiet_from;
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !running_.empty(); });
    if (stopping_) return;
    Running& job = running_.front();
    const bool cancelled = job.progress->cancelled;
    lock.unlock();
    const Instant began = now();
    const Slice slice = cancelled ? Slice{} : run_slice(job);
    const uint64_t accepted = live_traffic();
    if (std::exchange(traffic, accepted) != accepted) quiet_from = now() + kQuietAfter;
    const Duration rest = std::clamp((now() - began) * kRestFactor, kLeastRest, kLongestRest);
    lock.lock();
    record(slice);
    if (now() < quiet_from) changed_.wait_for(lock, rest, [this] { return stopping_; });
  }
}

Jobs::Slice Jobs::run_slice(Running& job) {
  const engine::Action& action = job.order.action;
  const std::unique_ptr<engine::Survey> survey = control_.cluster() != nullptr ? control_.cluster()->survey() : nullptr;
  const Result<engine::Page> page =
      (survey ? *survey : archive_).search(job.order.filter, job.cursor, slice_size(action), kSlicePatience);
  if (!page) return {.last_error = page.error().message};
  job.cursor = page->next;
  Slice slice{.last = job.cursor.empty()};
  if (survey && !survey->unanswered().empty()) {
    slice.last_error = fmt::format("{} did not answer, so its messages may be left out", survey->unanswered().front());
  }
  if (page->messages.empty()) return slice;

  std::vector<engine::Subject> subjects;
  std::vector<size_t> ends;
  const auto graph = control_.graph();
  for (const Message& message : page->messages) {
    const size_t before = subjects.size();
    const MessageParts parts(message);
    for (std::string& suffix : suffixes_to_act_on(job.order, message)) {
      const bool is_allowed = suffix.empty() ? may_apply(*job.user, *graph, action, message, suffix)
                                             : may_apply(*job.user, *graph, action, parts.within(suffix), suffix);
      if (is_allowed) subjects.push_back({message.root().id, std::move(suffix)});
    }
    if (subjects.size() > before) ends.push_back(subjects.size());
  }
  const std::vector<engine::ActionResult> results = control_.apply(action, subjects);
  size_t index = 0;
  for (const size_t end : ends) {
    bool all_done = true;
    for (; index < end; ++index) {
      if (results[index].kind == engine::ActionResult::Kind::done) continue;
      all_done = false;
      slice.last_error =
          fmt::format("{}{}: {}", subjects[index].id.text(), subjects[index].suffix, results[index].reason);
    }
    ++(all_done ? slice.done : slice.failed);
  }
  return slice;
}

void Jobs::record(const Slice& slice) {
  JobProgress& job = *running_.front().progress;
  job.matched += slice.done + slice.failed;
  job.done += slice.done;
  job.failed += slice.failed;
  if (!slice.last_error.empty()) job.last_error = slice.last_error;
  if (!slice.last) return running_.splice(running_.end(), running_, running_.begin());

  job.ended = wall_now();
  running_.pop_front();
  log::info("admin: {} {}: {} matched, {} done, {} failed", job.id, job.cancelled ? "was cancelled" : "has ended",
            job.matched, job.done, job.failed);
}

uint64_t Jobs::live_traffic() const {
  uint64_t accepted = 0;
  for (const engine::ShardMetrics& shard : control_.shard_metrics()) accepted += shard.accepted.get();
  return accepted;
}

}  // namespace safegate::admin
