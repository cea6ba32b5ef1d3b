#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "admin/job.h"
#include "admin/job_list.h"

namespace safegate::admin {

// Everything that is needed to resume a job, even without its list.
struct StoredJob {
  JobProgress progress;
  // The request's body, and the rights that its user had then. The body is dropped once the job has ended.
  std::string spec;
  engine::Actor actor;
  // The copies that the job acts on next, and may have acted on since it was stored. It has counted all earlier ones.
  std::vector<JobEntry> slice;
  // This number is in the name of the list's file, so that no node takes up a list which another has superseded.
  uint64_t list = 0;
  // The counts of the messages that were in an earlier list and are not in this one, indexed by JobResult.
  std::array<uint64_t, kJobResults> earlier{};
  // The store sets this, to tell whether the job is still as it was read.
  uint64_t revision = 0;
};

// Keeps the jobs: in the data folder for one gateway, and in documents for a cluster. The JobManager owns it, and any
// thread may call. A call that returns false may yet take effect.
class JobStore {
 public:
  virtual ~JobStore() = default;

  // The jobs come oldest first. One that is to be cancelled has `cancelled` set before it has ended.
  virtual std::vector<JobProgress> list() const = 0;
  virtual std::optional<StoredJob> find(uint64_t number) const = 0;
  // This is another number after another node has changed a job.
  virtual uint64_t changes() const = 0;

  // Both fail if another node has saved the job since it was read. What save_progress() stores may be lost at a restart
  // if the job's list has the same.
  virtual bool save(StoredJob& job) = 0;
  virtual bool save_progress(StoredJob& job) = 0;
  virtual bool ask_to_cancel(uint64_t number) = 0;
  virtual bool is_cancel_asked(uint64_t number) const = 0;
  virtual void erase(uint64_t number) = 0;
};

}  // namespace safegate::admin
