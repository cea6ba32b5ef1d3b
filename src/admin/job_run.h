#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "admin/audit_trail.h"
#include "admin/control.h"
#include "admin/job_folder.h"
#include "admin/job_list.h"
#include "admin/request_bodies.h"
#include "engine/message_reader.h"

namespace safegate::admin {

// The work of one job, a slice at a time. It lists the copies that the job covers, acts on them oldest first, and then
// follows what it has queued until that has ended. If the list is missing, as it is on a node that has just become the
// leader, it lists what is left. The JobManager owns it, and only the jobs' thread calls it.
class JobRun {
 public:
  // All of these must outlive the JobRun.
  struct Dependencies {
    const engine::MessageReader& reader;
    Control& control;
    AuditTrail& audit;
    JobStore& store;
    const JobFolder& files;
  };

  // `spec` must have passed bind_spec(). A job that has ended needs no spec; any other fails if `spec` is an error.
  JobRun(Dependencies deps, StoredJob job, Result<JobSpec> spec);

  const JobProgress& progress() const { return job_.progress; }
  // Reports whether the cluster has failed to confirm something. This run must then be dropped, and the leader goes on
  // from the stored job.
  bool is_interrupted() const { return is_interrupted_; }

  // Call these two only before the job has ended. work() does one slice.
  void work();
  void cancel();
  // Updates the outcomes of some of the queued messages, once the job has ended. Returns true when it has completed a
  // pass over the list.
  bool follow();

  void save();

 private:
  bool is_in_cluster() const { return deps_.control.cluster() != nullptr; }
  void save_progress();
  void resume();
  void prepare_to_list_again();
  void count_results();
  void list_some();
  Status append_some(const engine::MessageReader& reader);
  void note_missing_history(const ClusterView& view);
  void choose_slice();
  void act_on_some();
  Status record_slice(std::span<const engine::CopySelection> selections);
  void end(std::string failure = {});
  // Returns the entries of the next message that has this result, and moves position_ past them. Returns none at the
  // end of the list.
  std::span<JobEntry> next_with(JobResult result);
  void set_result(JobEntry& first, JobResult result);

  Dependencies deps_;
  StoredJob job_;
  JobSpec spec_;
  std::unique_ptr<JobList> list_;
  bool is_list_in_memory_ = false;
  bool is_interrupted_ = false;
  std::string cursor_;
  uint64_t listed_ = 0;
  size_t position_ = 0;
  // The first entry of each message of job_.slice, in the list.
  std::vector<JobEntry*> slice_firsts_;
};

}  // namespace safegate::admin
