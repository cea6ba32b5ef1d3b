#pragma once

#include <string>

#include "base/thread_pool.h"
#include "webhooks/catalog.h"

namespace safegate::webhooks {

class Service;

// Runs tasks on a thread of its own, a slice of each in turn. A task's progress is stored after each
// slice, and a slice that is repeated after a crash sends nothing twice. The Service owns it, and any thread may call.
class TaskRunner {
 public:
  explicit TaskRunner(Service& service) : service_(service) {}

  // Goes on with the tasks that were running when the gateway stopped.
  void resume();
  // The task must be stored.
  void add(const Task& task);
  // Stores and adds the task that cancels the application's deliveries to endpoints that it no longer has, or all of
  // them if it has gone. They would otherwise stay in the Error Queue, and count against their sender's quota.
  void cancel_for_deleted(const std::string& input, const std::string& application, const std::string& user);
  void stop() { thread_.stop(); }

 private:
  void run_slice(const std::string& input, const std::string& id);
  void advance(Task& task);
  // Returns false if the task is not to move past the messages.
  bool send_again(Task& task, const Application& application, const std::vector<Message>& messages);
  void cancel_orphans(const Task& task, const Application& application, const std::vector<Message>& messages);
  void forget_old_tasks();

  Service& service_;
  // Only the thread uses this.
  WallTime forgotten_at_;
  ThreadPool thread_{{.name = "webhook-tasks", .max_threads = 1}};
};

}  // namespace safegate::webhooks
