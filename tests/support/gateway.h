#pragma once

#include <nlohmann/json_fwd.hpp>

#include "support/cluster_mode.h"
#include "support/name_server.h"
#include "support/process.h"
#include "support/scratch_folder.h"
#include "support/submission.h"

namespace safegate::test {

// A test that reads a Json value must include <nlohmann/json.hpp>.
using Json = nlohmann::json;

struct GatewayOptions {
  std::string config;  // In TOML. A [dns] table is added, so that names go to the Gateway's own NameServer.
  int shards = 2;
  std::vector<std::string> flags;
  Environment environment;
  std::map<std::string, std::string> files;  // Written beside the configuration file, by name.
  std::string data;                          // By default, a folder in the scratch folder.
  std::string admin_token;                   // By default, the token in the data folder.
  std::vector<int> sockets;                  // Passed as a service manager would, with LISTEN_FDS and LISTEN_PID.

  // Leaves out the usual --listen, --admin-listen, --data and --shards.
  bool bare = false;
  bool start = true;
};

// One of a message's events. A member that the event lacks is empty.
struct Event {
  std::string type, component, copy, result, cause, detail;
  int attempt = 0;
  int status = 0;
};

// Returns the value of a sample in a page of metrics, which must have it. `sample` has its labels and lacks the prefix
// safegate_.
long sample_in(const std::string& metrics, const std::string& sample);

// The real binary, serving from a scratch folder on free ports that change with each start. The test fails if it exits
// unasked or a sanitizer reports, and a failed test prints its log. The test owns it, and starts and stops it on its
// own thread. Any thread may send it requests.
class Gateway {
 public:
  explicit Gateway(GatewayOptions initial = {});
  ~Gateway();

  // A change to the options takes effect at the next start.
  GatewayOptions options;

  void start();      // Returns when the gateway is ready, and in cluster mode when it leads.
  bool try_start();  // Returns false if the gateway exits instead; wait() then gives the code.
  void launch();     // Returns at once.
  void signal(int number) { process_->signal(number); }
  int wait();   // Waits for an exit that the test expects, and returns its code.
  void stop();  // Sends SIGTERM, and fails the test unless the exit code is 0.
  void kill();
  void restart();            // Calls stop() and then start().
  void crash_and_restart();  // Calls kill() and then start().
  bool running() { return process_ && !process_->exit_code(); }
  int pid() const { return process_->pid(); }

  // Replaces the configuration file, as before a reload.
  void write_config(const std::string& config);
  std::string config_file() const { return folder_.path("safegate.toml"); }

  const ScratchFolder& folder() const { return folder_; }
  std::string data(const std::string& name = "") const { return options.data + (name.empty() ? "" : "/" + name); }
  NameServer& dns() { return dns_; }
  std::string log() const;  // Returns the log of every run so far.
  bool logged(const std::string& text) const { return log().find(text) != std::string::npos; }
  size_t anonymous_memory() const;

  const Endpoint& intake() const { return intake_; }
  std::string url(const std::string& path) const { return "http://" + intake_.text() + path; }
  Response exchange(const Request& request) const { return Client(intake_).exchange(request); }
  Response offer(const Submission& submission) const { return exchange(submission.request()); }

  // These fail the test unless the answer is 204, and return the message's id.
  std::string submit(const Submission& submission) const { return submit_request(submission.request()); }
  std::string post(const std::string& path, const std::string& body = "hello", const Headers& headers = {}) const;
  std::string submit_request(const Request& request) const;

  // These submit over many connections at once, so that the messages reach every shard and share commits.
  std::vector<std::string> submit_many(size_t count, const Submission& submission) const;
  std::vector<std::string> submit_each(size_t count, const std::function<Request(size_t)>& make) const;

  const Endpoint& admin_endpoint() const { return admin_; }
  std::string admin_token() const;

  // Calls the admin listener with the token, and returns its answer whatever the status.
  Response admin(const std::string& path, const std::string& method = "GET", const std::string& body = "") const;

  // Returns the `data` member of the answer, and fails the test unless the status is 2xx.
  Json api(const std::string& path, const std::string& method = "GET", const std::string& body = "") const;

  // Returns a number of /api/status: "pending", "finished", "error", or a path such as "storage/used_bytes".
  long count(const std::string& name) const;

  // Returns a sample of /metrics, named as for sample_in().
  long metric(const std::string& sample) const { return sample_in(admin("/metrics").body, sample); }

  // These read /api/messages/ID. The state of an unknown message, and a missing property, are empty.
  std::string state(const std::string& id) const;
  std::string property(const std::string& id, const std::string& name) const;
  std::vector<Event> events(const std::string& id, const std::string& only_type = "") const;

  // These fail the test once timeout() has passed.
  void await_count(const std::string& name, long wanted) const;
  void await_state(const std::string& id, const std::string& wanted) const;
  std::vector<Event> await_events(const std::string& id, const std::string& type, size_t at_least = 1) const;
  std::string await_error(const std::string& id) const;  // Returns the cause.

 private:
  bool read_ready_line();
  bool has_joined() const;

  ScratchFolder folder_;
  NameServer dns_;
  // In cluster mode, each data folder has a cluster of its own.
  std::optional<ScratchCluster> cluster_;
  std::string data_of_cluster_;
  std::optional<Process> process_;
  bool exit_expected_ = false;
  size_t log_start_ = 0;
  size_t shards_ = 0;
  Endpoint intake_;
  Endpoint admin_;
};

// Runs the binary to its end, as for `check`.
ProcessResult run_safegate(std::vector<std::string> arguments, const Environment& environment = {});

}  // namespace safegate::test
