#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "admin/control.h"
#include "app/action_executor.h"
#include "engine/late_failure.h"

namespace safegate::app {

// Stores the failures that outputs learn of after a message has counted as sent. That takes a read of the store, which
// no shard may wait for, so it has a thread of its own from the first failure on. The gateway owns it, and any thread
// may call. The constructor's arguments must outlive it.
class LateFailureWriter {
 public:
  LateFailureWriter(const admin::Control& control, const ActionExecutor& executor)
      : control_(control), executor_(executor) {}
  ~LateFailureWriter() { stop(); }

  void add(engine::LateFailure failure);
  // Stores the failures that wait, for which the shards must still run. Later ones are only logged.
  void stop();

 private:
  void run();
  Status write(const engine::LateFailure& failure);
  // Waits before another try. Returns false if the writer is stopping.
  bool pause();

  const admin::Control& control_;
  const ActionExecutor& executor_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<engine::LateFailure> waiting_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace safegate::app
