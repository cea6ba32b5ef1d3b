#pragma once

#include <optional>
#include <string>
#include <vector>

#include "support/certificates.h"
#include "support/process.h"
#include "support/socket.h"

namespace safegate::test {

// The path of tools/scratch-server.
std::string scratch_server();

// Another project's server, on a loopback port and in a scratch folder, both of which it keeps while it is down. The
// folder has a cert.pem and a key.pem for 127.0.0.1. A test or its suite owns it, and calls it on the test's own
// thread.
class Server {
 public:
  Server(const Server&) = delete;
  ~Server();

  // Returns when the server is ready.
  void start();
  // Ends the server and its children by SIGKILL.
  void kill();
  void await_exit() { process_->wait(); }

  int port() const { return port_.number(); }
  Endpoint endpoint() const { return {.port = port()}; }
  const ScratchFolder& folder() const { return folder_; }
  std::string log() const { return read_file(folder_.path("log")); }
  size_t times_logged(const std::string& text) const;

  // The line of an output's table that makes it trust this server's certificate.
  std::string trust() const { return authority_.trust(); }
  CertificateAuthority& authority() { return authority_; }

 protected:
  // The server is ready once it has logged `ready_text`. Its ScratchFolder is made in `parent`.
  explicit Server(std::string ready_text, const std::string& parent = "");

  void run_scratch_server(const std::string& kind, const std::vector<std::string>& more = {});
  void run_python(const std::string& script, const std::string& security);
  void signal(int number) { process_->signal(number); }

 private:
  std::string ready_text_;
  std::vector<std::string> command_;
  ReservedPort port_;
  ScratchFolder folder_;
  CertificateAuthority authority_;
  std::optional<Process> process_;
};

}  // namespace safegate::test
