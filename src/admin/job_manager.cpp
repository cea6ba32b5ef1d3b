#include "admin/job_manager.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "admin/job_selection.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

// While senders are active, a job pauses for this many times as long as it worked. The minimum pause caps its rate,
// since delivering what it queued costs the shards more than the slice itself did.
constexpr int kRestFactor = 3;
constexpr Duration kMinRest = 40ms, kLongestRest = 1s;
// Senders count as active for this long after a message.
constexpr Duration kQuietAfter = 1s;

// JobRun::follow() reads every message that is still queued, so the pause after it grows with its cost. The pause is
// longer still while nobody asks, when the only purpose is to see outcomes before they leave the history.
constexpr int kFollowingRestFactor = 10, kUnaskedRestFactor = 200;
constexpr Duration kMinFollowingRest = 50ms, kMinUnaskedRest = 10s;

// A node that has just started needs a moment to reach its broker.
constexpr Duration kBrokerTimeout = 30s, kBrokerPollPeriod = 50ms;

}  // namespace

JobManager::JobManager(const engine::MessageReader& reader, Control& control, AuditTrail& audit, JobFolder files,
                       const net::AddressPolicy& policy)
    : reader_(reader), control_(control), audit_(audit), files_(std::move(files)) {
  for (StoredJob& job : files_.load()) {
    if (job.progress.ended) {
      add(std::move(job), JobSpec{});
      continue;
    }
    log::info("admin: {} goes on", job_id(job.progress.number));
    auto spec = read_job_spec(job.spec, policy);
    if (spec) bind_spec(*spec, *control.graph(), job.actor, job.progress.as_of);
    add(std::move(job), spec ? Result<JobSpec>(std::move(*spec)) : Error{spec.error().message});
  }
  thread_ = std::thread([this] { work(); });
}

JobManager::~JobManager() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
  for (TrackedJob& job : kept_) {
    if (!job.run || job.shown.ended) continue;
    job.is_cancel_asked ? job.run->cancel() : job.run->save();
  }
}

void JobManager::add(StoredJob job, Result<JobSpec> spec) {
  auto run = std::make_unique<JobRun>(JobRun::Dependencies{reader_, control_, audit_, files_}, std::move(job),
                                      std::move(spec));
  if (!run->progress().ended) run->save();
  const std::lock_guard lock(mutex_);
  TrackedJob& kept = kept_.emplace_back(TrackedJob{run->progress()});
  if (!run->is_settled()) kept.run = std::move(run);
  if (kept_.size() > kMaxKept) {
    const auto oldest =
        std::ranges::find_if(kept_, [&](const TrackedJob& each) { return each.shown.ended && &each != running_; });
    files_.erase(oldest->shown.number);
    kept_.erase(oldest);
  }
  changed_.notify_one();
}

std::optional<JobProgress> JobManager::start(uint64_t number, JobSpec spec, std::string written) {
  const std::lock_guard starting(starting_mutex_);
  {
    const std::lock_guard lock(mutex_);
    const auto running = std::ranges::count_if(kept_, [](const TrackedJob& job) { return !job.shown.ended; });
    if (std::cmp_greater_equal(running, kMaxRunning)) return std::nullopt;
  }
  engine::Action& action = spec.action;
  action.actor.job = number;
  const JobProgress job{.number = action.actor.job,
                        .action = std::string(name_of_action(action)),
                        .user = action.actor.user,
                        .filter = spec.written_filter,
                        .to = action.to,
                        .sends = action.sends(),
                        .as_of = *action.as_of,
                        .started = wall_now()};
  log::info("admin: {} begins to {} messages, by {}", job_id(job.number), job.action, job.user);
  StoredJob stored{job, std::move(written), action.actor};
  add(std::move(stored), std::move(spec));
  return job;
}

std::list<JobManager::TrackedJob>::iterator JobManager::with_id(std::string_view id) {
  return std::ranges::find_if(kept_, [&](const TrackedJob& job) { return job_id(job.shown.number) == id; });
}

JobProgress JobManager::show(TrackedJob& job) {
  if (job.run && job.shown.ended) {
    job.follow_by = job.follow_from;
    changed_.notify_one();
  }
  JobProgress shown = job.shown;
  shown.cancelled |= job.is_cancel_asked && !shown.ended;
  return shown;
}

std::optional<JobProgress> JobManager::cancel(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto job = with_id(id);
  if (job == kept_.end()) return std::nullopt;
  job->is_cancel_asked = true;
  return show(*job);
}

std::optional<JobProgress> JobManager::find(std::string_view id) {
  const std::lock_guard lock(mutex_);
  const auto job = with_id(id);
  return job == kept_.end() ? std::nullopt : std::optional(show(*job));
}

std::vector<JobProgress> JobManager::list() {
  const std::lock_guard lock(mutex_);
  std::vector<JobProgress> jobs;
  for (auto job = kept_.rbegin(); job != kept_.rend(); ++job) jobs.push_back(show(*job));
  return jobs;
}

JobManager::TrackedJob* JobManager::next_to_work_on(Instant& wake_at) {
  TrackedJob* next = nullptr;
  for (TrackedJob& job : kept_) {
    if (!job.run) continue;
    if (job.shown.ended && job.follow_by > now()) {
      wake_at = std::min(wake_at, job.follow_by);
    } else if (next == nullptr || job.last_slice < next->last_slice) {
      next = &job;
    }
  }
  return next;
}

void JobManager::work() {
  pthread_setname_np(pthread_self(), "admin-jobs");
  uint64_t traffic = 0;
  Instant quiet_from;
  std::unique_lock lock(mutex_);
  const auto is_stopping = [this] { return stopping_; };
  const bool resumes = std::ranges::any_of(kept_, [](const TrackedJob& job) { return !job.shown.ended; });
  for (const Instant until = now() + kBrokerTimeout;
       resumes && !stopping_ && control_.cluster() != nullptr && control_.why_not_ready() && now() < until;) {
    changed_.wait_for(lock, kBrokerPollPeriod, is_stopping);
  }
  while (!stopping_) {
    Instant wake_at = now() + 1h;
    TrackedJob* job = next_to_work_on(wake_at);
    if (job == nullptr) {
      changed_.wait_for(lock, wake_at - now());
      continue;
    }
    const Instant began = now();
    run_slice(*job, lock);
    const uint64_t accepted = live_traffic();
    if (std::exchange(traffic, accepted) != accepted) quiet_from = now() + kQuietAfter;
    const Duration rest = std::clamp((now() - began) * kRestFactor, kMinRest, kLongestRest);
    if (now() < quiet_from) changed_.wait_for(lock, rest, is_stopping);
  }
}

void JobManager::run_slice(TrackedJob& job, std::unique_lock<std::mutex>& lock) {
  const bool follows = job.shown.ended.has_value(), cancels = job.is_cancel_asked;
  job.last_slice = now();
  running_ = &job;
  lock.unlock();
  bool has_followed_all = false;
  if (follows) {
    has_followed_all = job.run->follow();
  } else {
    cancels ? job.run->cancel() : job.run->work();
  }
  lock.lock();
  running_ = nullptr;
  job.shown = job.run->progress();
  if (job.run->is_settled()) job.run.reset();
  if (follows) job.following_took += now() - job.last_slice;
  if (!has_followed_all) return;
  const Duration took = std::exchange(job.following_took, {});
  job.follow_from = now() + std::max(took * kFollowingRestFactor, kMinFollowingRest);
  job.follow_by = now() + std::max(took * kUnaskedRestFactor, kMinUnaskedRest);
}

uint64_t JobManager::live_traffic() const {
  uint64_t accepted = 0;
  for (const engine::ShardMetrics& shard : control_.shard_metrics()) accepted += shard.accepted.get();
  return accepted;
}

}  // namespace safegate::admin
