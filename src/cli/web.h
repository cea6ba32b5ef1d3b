#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

// Blocking HTTP, for commands.
namespace safegate::cli {

// One of a gateway's listeners.
struct Site {
  // Without a final slash.
  std::string url;
  // If it is set, the server must have this public key, and its name and chain do not matter.
  std::string pin;
  std::string ca_file;
  // What to do if it cannot be reached.
  std::string advice;
};

struct WebRequest {
  std::string method = "GET";
  std::string path;
  // As curl's -H takes them.
  std::vector<std::string> headers = {};
  std::optional<std::string> body = {};
};

struct WebAnswer {
  int status = 0;
  std::string headers;  // A header block.
  std::string body;
};

// Keeps its connection from one request to the next.
class WebClient {
 public:
  explicit WebClient(Site site);

  const Site& site() const { return site_; }
  // Throws a Failure if there is no answer.
  WebAnswer exchange(const WebRequest& request);

 private:
  Site site_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace safegate::cli
