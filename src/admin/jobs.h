#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "admin/orders.h"
#include "admin/rights.h"
#include "engine/archive.h"
#include "engine/control.h"

namespace safegate::admin {

// The counts are of messages.
struct JobProgress {
  std::string id;
  engine::Action::Kind action{};
  WallTime started;
  std::optional<WallTime> ended;
  bool cancelled = false;
  uint64_t matched = 0;
  uint64_t done = 0;
  uint64_t failed = 0;
  std::string last_error;
  std::string user;
};

// Applies actions to whole searches, on a thread of its own. Jobs take turns, a slice at a time, and give way to live
// traffic. They are kept in memory only. Any thread may call. The archive and the control must outlive it.
class Jobs {
 public:
  static constexpr size_t kMostRunning = 8, kMostKept = 100;

  Jobs(const engine::Archive& archive, engine::Control& control);
  // Waits for the slice in progress, and leaves the rest undone.
  ~Jobs();

  // Nothing if too many are running. The job passes over what the user may not change.
  std::optional<JobProgress> start(JobOrder order, std::shared_ptr<const User> user);
  // The job ends after its present slice.
  std::optional<JobProgress> cancel(std::string_view id);
  std::optional<JobProgress> find(std::string_view id) const;
  // Newest first.
  std::vector<JobProgress> list() const;

 private:
  struct Running {
    JobProgress* progress;
    JobOrder order;
    std::shared_ptr<const User> user;
    std::string cursor;
  };
  struct Slice {
    uint64_t done = 0;
    uint64_t failed = 0;
    std::string last_error;
    bool last = true;
  };

  void work();
  Slice run_slice(Running& job);
  void record(const Slice& slice);
  uint64_t live_traffic() const;

  const engine::Archive& archive_;
  engine::Control& control_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  std::list<JobProgress> kept_;
  // The first has its turn. Only the thread touches its order and cursor, or takes it out.
  std::list<Running> running_;
  std::thread thread_;
};

}  // namespace safegate::admin
