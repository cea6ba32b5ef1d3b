#pragma once

#include <functional>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "bench/testbed.h"
#include "http/client.h"

namespace safegate::bench {

// A safegate process on free loopback ports, with a data folder of its own. The scenario owns it, and destroying it
// removes both. If the process ends by itself, the testbed's waits fail with the end of its log. A testbed has one at a
// time, and must outlive it.
class Gateway {
 public:
  struct Counts {
    uint64_t pending = 0, error = 0, used_bytes = 0, file_bytes = 0;
  };
  struct Commits {
    double seconds = 0, count = 0;
  };
  // One of the gateway's listeners, and the header block with which it is called.
  struct Caller {
    std::shared_ptr<const http::Origin> origin;
    std::string headers;
  };
  struct Post {
    std::string target, body;
  };

  // `configuration` is TOML, and may be empty.
  static Result<std::unique_ptr<Gateway>> start(Testbed& testbed, const std::string& configuration = {});
  ~Gateway() { testbed_.runner().guard({}); }

  // Kills the process with SIGKILL and starts it on the same data, at new ports. Returns how long it then took to be
  // ready.
  Result<Duration> restart();
  Status reload(const std::string& configuration);

  const std::shared_ptr<const http::Origin>& intake() const { return intake_; }
  const Caller& admin() const { return admin_; }
  const Process& process() const { return *process_; }

  // Calls the REST API, while traffic goes on, and returns the answer's `data`.
  Result<nlohmann::json> api(std::string_view method, const std::string& target, const std::string& body = {});
  // Makes one call, while traffic goes on, and returns the JSON of its answer, which must be a 2xx.
  Result<nlohmann::json> call_for_json(const Caller& caller, std::string_view method, const std::string& target,
                                       const std::string& body = {});
  // Makes `count` calls, many at a time, and fails unless each gets a 2xx.
  Status post_each(const Caller& caller, uint64_t count, const std::function<Post(uint64_t)>& post_of);
  Result<Counts> counts();
  // Waits for as long as the number of pending messages keeps changing and is above `pending`.
  Result<Counts> counts_once_down_to(uint64_t pending);
  // Returns the number and the total duration of the commits since the process started.
  Result<Commits> commits();

  // Returns the disk space of the data folder. It counts blocks, since a file may be sparse or allocated ahead.
  Result<uint64_t> disk_bytes() const;

  // Returns how long the last single call took.
  Duration last_call() const { return last_call_; }

 private:
  Gateway(Testbed& testbed, std::unique_ptr<ScratchFolder> folder) : testbed_(testbed), folder_(std::move(folder)) {}
  Status launch();
  Result<http::Response> call(const Caller& caller, std::string_view method, const std::string& target,
                              const std::string& body = {});

  Testbed& testbed_;
  std::unique_ptr<ScratchFolder> folder_;
  std::unique_ptr<Process> process_;
  std::shared_ptr<const http::Origin> intake_;
  Caller admin_;
  Duration last_call_{};
};

// Returns the whole number at a JSON Pointer in a response's data.
Result<uint64_t> number_at(const nlohmann::json& data, const std::string& pointer);

}  // namespace safegate::bench
