#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <thread>

#include "support/socket.h"

namespace safegate::test {

// Passes TCP connections on to a server, and can stop in the middle of what a client sends.
// The test owns it. It relays on a thread of its own, and any thread may call.
class TcpProxy {
 public:
  // Once a client has sent `slow_marker`, whatever the server sends on that connection comes 50 ms late.
  explicit TcpProxy(const Endpoint& server, std::string slow_marker = "");
  ~TcpProxy();

  int port() const { return port_of(listener_); }
  size_t connections() const { return connections_; }

  // What clients send beyond this many more bytes never reaches the server.
  void swallow_after(int64_t bytes) { allowance_ = bytes; }
  void await_swallowing() const;
  // Closes the connections that are open, and returns once it has.
  void close_connections();
  // New connections are closed at once.
  void refuse_connections() { refusing_ = true; }
  void pass_all() {
    allowance_ = INT64_MAX;
    refusing_ = false;
  }

 private:
  struct Relay;

  void run();
  bool pass(Relay& relay, bool is_from_client);

  Endpoint server_;
  std::string slow_marker_;
  Fd listener_;
  std::atomic<int64_t> allowance_{INT64_MAX};
  std::atomic<size_t> connections_{0};
  std::atomic<bool> refusing_{false};
  std::atomic<bool> closing_{false};
  std::atomic<bool> stopping_{false};
  std::thread thread_;
};

}  // namespace safegate::test
