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
// The leader does not hear what other nodes are asked, so in a cluster the longer pause is short.
constexpr int kClusterRestFactor = 50;
constexpr Duration kMinClusterRest = 200ms;

// A node looks this often at whether it leads, and whether a job has changed.
constexpr Duration kClusterPollPeriod = 100ms;

}  // namespace

JobManager::JobManager(Dependencies deps, const std::string& data_folder, Sealing sealing)
    : deps_(std::move(deps)),
      files_(data_folder, std::move(sealing)),
      documents_(deps_.documents != nullptr ? std::optional<JobDocuments>(*deps_.documents) : std::nullopt),
      store_(documents_ ? static_cast<JobStore&>(*documents_) : files_),
      leads_(!is_in_cluster()) {
  for (const JobProgress& job : files_.list()) {
    if (!job.ended) log::info("admin: {} goes on", job_id(job.number));
  }
  // The lists have newer counts than the records, and no request may see the older ones.
  if (leads_) read_store();
  thread_ = std::thread([this] { work(); });
}

JobManager::~JobManager() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
  for (auto& [number, job] : runs_) {
    if (!is_in_cluster() && !job.run->progress().ended)
      store_.is_cancel_asked(number) ? job.run->cancel() : job.run->save();
  }
}

Result<JobProgress, JobManager::Refusal> JobManager::start(uint64_t number, const JobSpec& spec, std::string written) {
  const std::lock_guard starting(starting_mutex_);
  const auto running = std::ranges::count_if(store_.list(), [](const JobProgress& job) { return !job.ended; });
  if (std::cmp_greater_equal(running, kMaxRunning)) return Refusal::too_many;
  const engine::Action& action = spec.action;
  StoredJob job{{.number = number,
                 .action = std::string(name_of_action(action)),
                 .user = action.actor.user,
                 .filter = spec.written_filter,
                 .to = action.to,
                 .sends = action.sends(),
                 .as_of = *action.as_of,
                 .started = wall_now()},
                std::move(written),
                action.actor};
  job.actor.job = number;
  log::info("admin: {} begins to {} messages, by {}", job_id(number), job.progress.action, job.progress.user);
  if (!store_.save(job)) return Refusal::unconfirmed;
  const std::lock_guard lock(mutex_);
  has_new_job_ = true;
  changed_.notify_one();
  return std::move(job.progress);
}

void JobManager::ask_to_follow(const JobProgress& job) {
  if (!job.ended || job.is_settled()) return;
  const std::lock_guard lock(mutex_);
  asked_to_follow_.insert(job.number);
  changed_.notify_one();
}

std::optional<JobProgress> JobManager::find(uint64_t number) {
  std::optional<StoredJob> job = store_.find(number);
  if (!job) return std::nullopt;
  ask_to_follow(job->progress);
  return std::move(job->progress);
}

std::vector<JobProgress> JobManager::list() {
  std::vector<JobProgress> jobs = store_.list();
  std::ranges::reverse(jobs);
  for (const JobProgress& job : jobs) ask_to_follow(job);
  return jobs;
}

void JobManager::work() {
  pthread_setname_np(pthread_self(), "admin-jobs");
  uint64_t traffic = 0;
  Instant quiet_from, poll_at = is_in_cluster() ? now() : kNever;
  for (std::unique_lock lock(mutex_); !stopping_;) {
    const bool has_new_job = std::exchange(has_new_job_, false);
    for (const uint64_t number : std::exchange(asked_to_follow_, {})) {
      if (const auto job = runs_.find(number); job != runs_.end()) job->second.follow_by = job->second.follow_from;
    }
    lock.unlock();
    if (has_new_job) read_store();
    if (now() >= poll_at) {
      poll_cluster();
      poll_at = now() + kClusterPollPeriod;
    }
    const Instant began = now();
    Instant wake_at = std::min(poll_at, began + 1h);
    TrackedJob* job = next_to_work_on(wake_at);
    if (job != nullptr) run_slice(*job);
    lock.lock();
    if (job == nullptr) {
      changed_.wait_for(lock, wake_at - now(),
                        [this] { return stopping_ || has_new_job_ || !asked_to_follow_.empty(); });
      continue;
    }
    const uint64_t accepted = live_traffic();
    if (std::exchange(traffic, accepted) != accepted) quiet_from = now() + kQuietAfter;
    const Duration rest = std::clamp((now() - began) * kRestFactor, kMinRest, kLongestRest);
    if (now() < quiet_from) changed_.wait_for(lock, rest, [this] { return stopping_; });
  }
}

void JobManager::poll_cluster() {
  const bool leads = deps_.control.is_leader();
  if (std::exchange(leads_, leads) != leads) {
    runs_.clear();
    changes_read_.reset();
  }
  if (!deps_.control.why_not_ready()) offer_own_jobs();
  if (changes_read_ != store_.changes()) read_store();
}

// The folder has the jobs from before the gateway joined, or from 0.1.0. Their lists are made again, since a cluster
// has other keys for the copies.
void JobManager::offer_own_jobs() {
  for (const JobProgress& own : files_.list()) {
    StoredJob job = *files_.find(own.number);
    files_.erase_list(job);
    job.slice.clear();
    if (!store_.find(own.number) && !store_.save(job)) return;
    files_.erase(own.number);
  }
}

void JobManager::read_store() {
  changes_read_ = store_.changes();
  if (leads_) {
    const std::vector<JobProgress> jobs = store_.list();
    size_t kept = jobs.size();
    for (const JobProgress& job : jobs) {
      if (kept > kMaxKept && job.ended) {
        runs_.erase(job.number);
        store_.erase(job.number);
        --kept;
      } else if (!job.is_settled() && !runs_.contains(job.number) && !take_up(job.number)) {
        changes_read_.reset();
      }
    }
  }
  files_.erase_lists_unless([this](uint64_t number, const std::string& path) {
    if (runs_.contains(number)) return true;
    const std::optional<StoredJob> job = store_.find(number);
    return job && !job->progress.is_settled() && files_.list_path(*job) == path;
  });
}

// Returns false if it must be tried again.
bool JobManager::take_up(uint64_t number) {
  std::optional<StoredJob> job = store_.find(number);
  if (!job) return false;
  // `as_of` may be from another node's clock. It spares what the job has changed only once this clock has passed it.
  if (is_in_cluster() && !job->progress.cancelled && wall_now() < job->progress.as_of) return false;
  Result<JobSpec> spec = JobSpec{};
  if (!job->progress.ended) {
    auto read = read_job_spec(job->spec, *deps_.policy());
    if (read) bind_spec(*read, *deps_.control.graph(), job->actor, job->progress.as_of);
    spec = read ? Result<JobSpec>(std::move(*read)) : Error{read.error().message};
  }
  auto run = std::make_unique<JobRun>(JobRun::Dependencies{deps_.reader, deps_.control, deps_.audit, store_, files_},
                                      std::move(*job), std::move(spec));
  if (run->is_interrupted()) return false;
  if (!run->progress().is_settled()) runs_[number].run = std::move(run);
  return true;
}

JobManager::TrackedJob* JobManager::next_to_work_on(Instant& wake_at) {
  // Of the jobs that have had no slice, the oldest goes first.
  const auto turn = [](const TrackedJob& job) { return std::pair(job.last_slice, job.run->progress().started); };
  TrackedJob* next = nullptr;
  for (auto& [number, job] : runs_) {
    if (job.run->progress().ended && job.follow_by > now()) {
      wake_at = std::min(wake_at, job.follow_by);
    } else if (next == nullptr || turn(job) < turn(*next)) {
      next = &job;
    }
  }
  return next;
}

void JobManager::run_slice(TrackedJob& job) {
  JobRun& run = *job.run;
  const uint64_t number = run.progress().number;
  job.last_slice = now();
  if (!run.progress().ended) {
    run.progress().cancelled || store_.is_cancel_asked(number) ? run.cancel() : run.work();
  } else {
    const bool has_followed_all = run.follow();
    job.following_took += now() - job.last_slice;
    if (has_followed_all) {
      const Duration took = std::exchange(job.following_took, {});
      job.follow_from = now() + std::max(took * kFollowingRestFactor, kMinFollowingRest);
      job.follow_by = now() + (is_in_cluster() ? std::max(took * kClusterRestFactor, kMinClusterRest)
                                               : std::max(took * kUnaskedRestFactor, kMinUnaskedRest));
    }
  }
  if (!run.is_interrupted() && !run.progress().is_settled()) return;
  runs_.erase(number);
  changes_read_.reset();
}

uint64_t JobManager::live_traffic() const {
  uint64_t accepted = 0;
  for (const engine::ShardMetrics& shard : deps_.control.shard_metrics()) accepted += shard.accepted.get();
  return accepted;
}

}  // namespace safegate::admin
