#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "admin/job_documents.h"
#include "admin/job_run.h"

namespace safegate::admin {

// Starts, shows and cancels jobs and, while this gateway is the leader, runs them on a thread of its own. Jobs
// alternate, a slice of messages at a time, and yield to live traffic. The admin server owns it, and any thread may
// call.
class JobManager {
 public:
  static constexpr size_t kMaxRunning = 8, kMaxKept = 100;

  // All of these must outlive it.
  struct Dependencies {
    const engine::MessageReader& reader;
    Control& control;
    AuditTrail& audit;
    // This is null unless the gateway is in a cluster.
    Documents* documents;
    // The targets of a job's edit are checked against the policy again whenever the job is resumed.
    std::function<std::shared_ptr<const net::AddressPolicy>()> policy;
  };

  enum class Refusal : uint8_t { too_many, unconfirmed };

  JobManager(Dependencies deps, const std::string& data_folder, Sealing sealing);
  // Waits for the slice in progress, and leaves the rest for the next start or the next leader.
  ~JobManager();

  // Returns once the job is stored. `spec` must have passed bind_spec(), and `written` is the text that it was read
  // from. The job's number must be random, and not zero.
  Result<JobProgress, Refusal> start(uint64_t number, const JobSpec& spec, std::string written);
  // The job ends after its present slice. Returns false if the cluster has not confirmed that.
  bool cancel(uint64_t number) { return store_.ask_to_cancel(number); }
  // find() and list() also ask the jobs' thread to refresh the outcomes of ended jobs soon.
  std::optional<JobProgress> find(uint64_t number);
  // Newest first.
  std::vector<JobProgress> list();

 private:
  struct TrackedJob {
    std::unique_ptr<JobRun> run;
    Instant last_slice;
    // For an ended job, the earliest time to refresh its outcomes, and the time to do so even if nobody asks.
    Instant follow_from;
    Instant follow_by;
    Duration following_took{};
  };

  bool is_in_cluster() const { return documents_.has_value(); }
  void ask_to_follow(const JobProgress& job);
  void work();
  void poll_cluster();
  void offer_own_jobs();
  void read_store();
  bool take_up(uint64_t number);
  TrackedJob* next_to_work_on(Instant& wake_at);
  void run_slice(TrackedJob& job);
  uint64_t live_traffic() const;

  const Dependencies deps_;
  JobFolder files_;
  std::optional<JobDocuments> documents_;
  JobStore& store_;

  // Once the jobs' thread runs, only it touches these. `runs_` has the jobs that are not settled, by their numbers.
  std::map<uint64_t, TrackedJob> runs_;
  // The store's changes() when it was last read, or nothing if it must be read again.
  std::optional<uint64_t> changes_read_;
  bool leads_ = false;

  // This mutex is held while a job is being started, so that two starts cannot both pass the limit on running jobs.
  std::mutex starting_mutex_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  bool has_new_job_ = false;
  std::set<uint64_t> asked_to_follow_;
  std::thread thread_;
};

}  // namespace safegate::admin
