#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "admin/job_run.h"

namespace safegate::admin {

// Runs jobs on a thread of its own. Jobs alternate, a slice of messages at a time, and yield to live traffic. The admin
// server owns it, and any thread may call. The reader, the control and the audit trail must outlive it.
class JobManager {
 public:
  static constexpr size_t kMaxRunning = 8, kMaxKept = 100;

  // Resumes the jobs that are stored in the data folder. The targets of their edits are checked against `policy` again.
  JobManager(const engine::MessageReader& reader, Control& control, AuditTrail& audit, JobFolder files,
             const net::AddressPolicy& policy);
  // Waits for the slice in progress, and leaves the rest for the next start.
  ~JobManager();

  // Returns once the job is stored, or with nothing if too many are running. `spec` must have passed bind_spec(), and
  // `written` is the text that it was read from. The job's number must be random, and not zero.
  std::optional<JobProgress> start(uint64_t number, JobSpec spec, std::string written);
  // The job ends after its present slice.
  std::optional<JobProgress> cancel(std::string_view id);
  // find() and list() also ask the jobs' thread to refresh the outcomes of ended jobs soon.
  std::optional<JobProgress> find(std::string_view id);
  // Newest first.
  std::vector<JobProgress> list();

 private:
  struct TrackedJob {
    // The job's progress as of its last slice.
    JobProgress shown;
    // The run is null once the job is settled. Only the jobs' thread calls it.
    std::unique_ptr<JobRun> run;
    Instant last_slice;
    bool is_cancel_asked = false;
    // For an ended job, the earliest time to refresh its outcomes, and the time to do so even if nobody asks.
    Instant follow_from;
    Instant follow_by;
    Duration following_took{};
  };

  void add(StoredJob job, Result<JobSpec> spec);
  void work();
  TrackedJob* next_to_work_on(Instant& wake_at);
  void run_slice(TrackedJob& job, std::unique_lock<std::mutex>& lock);
  JobProgress show(TrackedJob& job);
  std::list<TrackedJob>::iterator with_id(std::string_view id);
  uint64_t live_traffic() const;

  const engine::MessageReader& reader_;
  Control& control_;
  AuditTrail& audit_;
  const JobFolder files_;

  // This mutex is held while a job is being started, so that two starts cannot both pass the limit on running jobs.
  std::mutex starting_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  // The jobs, oldest first. A job is removed only once it has ended, and never while the thread works on it.
  std::list<TrackedJob> kept_;
  const TrackedJob* running_ = nullptr;
  std::thread thread_;
};

}  // namespace safegate::admin
