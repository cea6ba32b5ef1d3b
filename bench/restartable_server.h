#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/result.h"
#include "http/server.h"
#include "net/address.h"
#include "net/loop.h"

// The HTTP server behind the harness's targets and callback receivers, each of which owns one.
namespace safegate::bench {

// Holds a port without listening on it. Connections to it are refused, and no other program is handed it meanwhile.
class ReservedPort {
 public:
  // With `whole_loopback`, this reserves the port on every 127.x.y.z address, and on no other interface.
  static Result<ReservedPort> reserve(const net::Address& address, bool whole_loopback = false);

  const net::Address& address() const { return address_; }
  Result<Descriptor> listen() const;

 private:
  Result<Descriptor> bind() const;

  net::Address address_;
  bool whole_loopback_ = false;
  Descriptor holder_;
};

// An HTTP server that can go down and come back on the same port. It starts down. The loop must outlive it.
class RestartableServer : private http::Handler {
 public:
  using Serve = std::function<void(const http::Request&, http::RequestId)>;

  RestartableServer(net::Loop& loop, ReservedPort port, Serve serve, net::TlsContext::Shared tls = nullptr)
      : loop_(loop), port_(std::move(port)), serve_(std::move(serve)), tls_(std::move(tls)) {}

  Status open();
  // Cuts every connection, and invalidates every request id. Do not call it from inside `serve`.
  void close() { server_.reset(); }
  bool is_open() const { return server_ != nullptr; }

  void respond(http::RequestId request_id, int status, std::string_view body = {}) {
    server_->respond(request_id, status, {}, body);
  }

  const ReservedPort& port() const { return port_; }
  const net::Address& address() const { return port_.address(); }
  // Returns SCHEME://HOST:PORT, where an empty host stands for the server's own address.
  std::string origin(std::string_view host = {}) const;

 private:
  void on_request(http::Request&& request, http::RequestId request_id) override { serve_(request, request_id); }

  net::Loop& loop_;
  ReservedPort port_;
  Serve serve_;
  net::TlsContext::Shared tls_;
  std::unique_ptr<http::Server> server_;
};

}  // namespace safegate::bench
