#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/thread_pool.h"
#include "webhooks/model.h"

namespace safegate::webhooks {

class Service;

// What one attempt says of its endpoint.
struct AttemptReport {
  std::string input;
  std::string application;
  std::string endpoint;
  // The URL that was tried. A report on one that the endpoint no longer has is ignored.
  std::string url;
  std::string sender;
  WallTime time;
  bool succeeded = false;
  bool is_gone = false;
};

// Keeps count of how long endpoints have failed, and disables them, on a thread of its own. The Service owns it, and
// any thread may call.
class EndpointMonitor {
 public:
  explicit EndpointMonitor(Service& service) : service_(service) {}

  // Whether a failure at this time would change what is stored. Most failures of a run need no report.
  static bool is_news(const Endpoint& endpoint, WallTime time, Duration disable_after);

  // This never blocks.
  void report(AttemptReport report);
  void stop() { thread_.stop(); }

 private:
  // An endpoint's reports that have yet to be stored.
  struct Waiting {
    AttemptReport latest;
    bool has_success = false;
  };

  void store(const Waiting& waiting);

  Service& service_;
  std::mutex mutex_;
  std::map<std::string, Waiting> waiting_;
  ThreadPool thread_{{.name = "webhook-monitor", .max_threads = 1}};
};

}  // namespace safegate::webhooks
