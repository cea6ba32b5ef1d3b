#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "support/wait.h"

struct ssl_st;
struct ssl_ctx_st;

namespace safegate::test {

// Owns a file descriptor.
class Fd {
 public:
  explicit Fd(int fd = -1) : fd_(fd) {}
  Fd(Fd&& other) noexcept { std::swap(fd_, other.fd_); }
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  int get() const { return fd_; }

 private:
  int fd_ = -1;
};

struct Endpoint {
  std::string address = "127.0.0.1";
  int port = 0;

  // As 127.0.0.1:80 or [::1]:80.
  std::string text() const;
};

// A socket that shares its port with a reservation of it.
Fd bind_socket(const Endpoint& endpoint, int type);
int port_of(const Fd& socket);
bool has_ipv6_loopback();

// Keeps a TCP port from other processes. Connections to it are refused until something of ours listens there.
class ReservedPort {
 public:
  explicit ReservedPort(bool ipv6 = false);
  int number() const { return port_of(socket_); }

 private:
  Fd socket_;
};

// A blocking connection, plain or TLS. No call waits longer than the patience.
class Stream {
 public:
  explicit Stream(Fd socket);
  static Stream connect(const Endpoint& endpoint);

  // Each returns whether the handshake succeeded. The client verifies the server's chain against `ca_file`.
  bool start_tls_client(const std::string& ca_file);
  bool start_tls_server(ssl_ctx_st* context);
  std::string server_name() const;

  // False if the peer has gone.
  bool send(std::string_view bytes);

  // Appends what arrives next to `buffer`; false at the end of the stream or of the patience.
  bool receive();

  bool readable_within(Millis duration) const;
  bool ended() const { return ended_; }
  int fd() const { return socket_.get(); }

  // Received and not yet consumed.
  std::string buffer;

 private:
  Fd socket_;
  std::shared_ptr<ssl_st> tls_;
  bool ended_ = false;
};

}  // namespace safegate::test
