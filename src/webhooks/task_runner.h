#pragma once

#include <mutex>
#include <set>
#include <string>

#include "base/thread_pool.h"
#include "webhooks/catalog.h"

namespace safegate::webhooks {

class Service;

// Runs tasks on a thread of its own, a slice of each in turn. A task's progress is stored after each slice, and a slice
// that is repeated after a crash sends nothing twice. In a cluster every node keeps track of the tasks, and the one
// that leads runs them. The Service owns it, and any thread may call.
class TaskRunner {
 public:
  explicit TaskRunner(Service& service) : service_(service) {}

  // These two never block. They go on with all stored tasks, and with the one in this document, if it is running.
  void resume();
  void add(const std::string& key);
  // Stores the task that cancels the application's deliveries to endpoints that it no longer has, or all of
  // them if it has gone. They would otherwise stay in the Error Queue, and count against their sender's quota.
  void cancel_for_deleted(const std::string& input, const std::string& application, const std::string& user);
  void stop() { thread_.stop(); }

 private:
  void run_slice(const std::string& key);
  void advance(Task& task);
  // Returns false if the task is not to move past the messages.
  bool send_again(Task& task, const Application& application, const std::vector<Message>& messages);
  void cancel_orphans(const Task& task, const Application& application, const std::vector<Message>& messages);
  void forget_old_tasks();

  Service& service_;
  std::mutex mutex_;
  // The keys of the tasks that wait for the thread.
  std::set<std::string> queued_;
  // Only the thread uses this.
  WallTime forgotten_at_;
  ThreadPool thread_{{.name = "webhook-tasks", .max_threads = 1}};
};

}  // namespace safegate::webhooks
