#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "outputs/peers/blocking/session.h"

namespace safegate::outputs {

// The threads of one output, which all shards share. Each holds one session, starts when it is first needed, and ends
// when it has been idle for a while. There is no queue: the output's `concurrency` bounds the errands, and so the
// threads and connections. Any thread may call it.
class WorkerPool {
 public:
  struct Task {
    const BlockingBlueprint* blueprint = nullptr;
    const Errand* errand = nullptr;
    // On the worker's thread. The blueprint and the errand must last until then, or until stop() has returned.
    std::function<void(engine::Outcome&&)> done;
  };

  // With this many, a worker changes its peer rather than another being started.
  explicit WorkerPool(size_t most_workers) : most_workers_(most_workers) {}
  ~WorkerPool() { stop(); }

  // False if it needs a thread and none can be had.
  bool submit(Task task);
  // Makes the errand end soon, unless it has ended.
  void cut_off(const Errand& errand);

  // Each shard's output is a user. When the last has gone, so do the workers.
  void add_user();
  void remove_user();
  bool is_spent();

  // Cuts every errand off, and waits for the threads. No errand may follow.
  void stop();

 private:
  struct Worker;

  // These two need the mutex.
  std::shared_ptr<Worker> idle_worker_for(const std::string& key);
  std::shared_ptr<Worker> start_worker();
  void work(Worker& worker);
  void leave(Worker& worker);

  const size_t most_workers_;
  std::mutex mutex_;
  std::list<std::shared_ptr<Worker>> workers_;
  size_t users_ = 0;
  bool stopping_ = false;
  std::condition_variable emptied_;
  // Each thread that ends joins the one before it, so that no shard has to.
  std::thread last_to_leave_;
};

}  // namespace safegate::outputs
