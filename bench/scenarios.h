#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/result.h"
#include "bench/figures.h"
#include "bench/proxy.h"
#include "bench/testbed.h"

// The benchmark scenarios. Each starts what it measures, on loopback, and stops it again. An error means that the
// scenario could not be carried through.
namespace safegate::bench {

struct CompareOptions {
  TestbedOptions testbed;
  uint64_t rounds = 5;
  ProxyPrograms proxies;
  bool http2 = false;  // Only `compare` has this option.
};
Result<Report> compare(const CompareOptions& options);

struct SpeedOptions : CompareOptions {
  std::set<std::string> only;  // The names of the rows to measure; if empty, all.
};
std::vector<std::string> speed_row_names();
Result<Report> speed(const SpeedOptions& options);

struct ClusterOptions {
  TestbedOptions testbed;
  uint64_t rounds = 5;
  // Each message has a dedup key, and so goes through the cluster's log.
  bool dedup = false;
  std::string scratch_server;  // If empty, tools/scratch-server beside this program's folder.
};
Result<Report> cluster(const ClusterOptions& options);

struct OutageOptions {
  TestbedOptions testbed;
  uint64_t messages = 5'000'000;
  uint64_t destinations = 1;
  Duration retry_interval = 5s;
};
Result<Report> outage(const OutageOptions& options);

struct ChurnOptions {
  ChurnOptions() { testbed.sizes = *SizeMix::parse("300B:600,4KiB:300,64KiB:95,1MiB:5"); }

  TestbedOptions testbed;
  uint64_t rounds = 3;
  uint64_t messages = 100'000;  // Messages in each round.
  uint64_t stay = 10;           // Messages in each round that are never delivered.
  Duration retry_interval = 5s;
};
Result<Report> churn(const ChurnOptions& options);

struct RoutesOptions {
  TestbedOptions testbed;
  uint64_t rounds = 5;
};
Result<Report> routes(const RoutesOptions& options);
Result<Report> scripts(const RoutesOptions& options);
Result<Report> traces(const RoutesOptions& options);

struct FolderOptions {
  TestbedOptions testbed;
  uint64_t files = 100'000;
};
Result<Report> folder(const FolderOptions& options);

struct ControlsOptions {
  TestbedOptions testbed;
  uint64_t rounds = 5;
  uint64_t keys = 5'000'000;  // Keys in the full dedup window.
};
Result<Report> controls(const ControlsOptions& options);

struct NeighboursOptions {
  TestbedOptions testbed;
  std::set<std::string> only;  // The names of the cases to run; if empty, all.
  double scale = 1;            // The share of each case's full number of targets, uploads, flows or destinations.
  uint64_t rate = 1000;        // The healthy sender's messages a second, where its lateness is measured.
  uint64_t rounds = 3;
};
std::vector<std::string> neighbour_case_names();
Result<Report> neighbours(const NeighboursOptions& options);

struct WebhooksOptions {
  TestbedOptions testbed;
  std::set<std::string> only;  // The names of the cases to run; if empty, all.
  double scale = 1;            // The share of each case's full number of applications and attempts.
  uint64_t rounds = 5;
};
std::vector<std::string> webhook_case_names();
Result<Report> webhooks(const WebhooksOptions& options);

struct ErrorQueueOptions {
  TestbedOptions testbed;
  uint64_t messages = 1'000'000;
};
Result<Report> error_queue(const ErrorQueueOptions& options);

struct PropertySearchOptions {
  TestbedOptions testbed;
  uint64_t messages = 10'000'000;
};
Result<Report> property_search(const PropertySearchOptions& options);

struct SoakOptions {
  SoakOptions() { testbed.sizes = *SizeMix::parse("300B:680,4KiB:300,64KiB:19,1MiB:1"); }

  TestbedOptions testbed;
  Duration length = 20min;
  uint64_t rate = 1200;  // Messages a second.
};
Result<Report> soak(const SoakOptions& options);

// Enough retries that no message of a backlog runs out of attempts.
inline constexpr uint64_t kEndlessRetries = 100'000;

}  // namespace safegate::bench
