#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <tuple>

#include "admin/job.h"
#include "base/descriptor.h"
#include "base/message_id.h"
#include "base/result.h"

namespace safegate::admin {

// One copy that a job covers. The file holds these structs byte for byte, so the layout must not change.
struct JobEntry {
  MessageId id() const { return {run, store, sequence}; }
  // A job works in this order, which is the same on every node.
  auto order() const { return std::tuple(arrival, store, run, sequence, key); }

  WallTime arrival;
  uint64_t run = 0;
  uint64_t sequence = 0;
  uint64_t key = 0;
  uint32_t store = 0;
  // Only a message's first entry has its result.
  JobResult result = JobResult::waiting;
  uint8_t padding[3] = {};
};

// The copies that a job covers, in a mapped file, so that a job of any size takes no heap and a kill loses none of its
// results. A JobRun owns its list, and once the job has started only the jobs' thread touches it.
class JobList {
 public:
  // Creates an empty list. With an empty path the list is in memory only, and does not survive a restart.
  static Result<std::unique_ptr<JobList>> create(const std::string& path);
  // Opens a list that was sorted before.
  static Result<std::unique_ptr<JobList>> open(const std::string& path);
  JobList(const JobList&) = delete;
  ~JobList();

  Status append(std::span<const JobEntry> entries);
  // Ends the appending. The entries are then on disk in order of arrival, with those of a message together.
  Status sort();
  std::span<JobEntry> entries() const { return entries_; }

 private:
  JobList(Descriptor file, std::string path) : file_(std::move(file)), path_(std::move(path)) {}
  Status map();

  Descriptor file_;
  std::string path_;
  std::span<JobEntry> entries_;
};

}  // namespace safegate::admin
