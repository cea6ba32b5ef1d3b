#include "integration/tcp_proxy.h"

#include <poll.h>
#include <sys/socket.h>

#include <list>
#include <optional>
#include <stdexcept>
#include <vector>

namespace safegate::test {

struct TcpProxy::Relay {
  Fd client;
  Stream server;
  bool is_slow = false;
  // The server's socket has bytes, and is not read until then.
  std::optional<std::chrono::steady_clock::time_point> held_until;

  bool is_held() const { return held_until && std::chrono::steady_clock::now() < *held_until; }
};

TcpProxy::TcpProxy(const Endpoint& server, std::string slow_marker)
    : server_(server), slow_marker_(std::move(slow_marker)), listener_(bind_socket({}, SOCK_STREAM)) {
  require_call(::listen(listener_.get(), SOMAXCONN) == 0, "listen");
  thread_ = std::thread([this] { run(); });
}

TcpProxy::~TcpProxy() {
  stopping_ = true;
  thread_.join();
}

void TcpProxy::await_swallowing() const {
  require(eventually([this] { return allowance_ < 0; }), "too little came to the relay");
}

void TcpProxy::close_connections() {
  closing_ = true;
  require(eventually([this] { return !closing_; }), "the relay did not close its connections");
}

void TcpProxy::run() {
  std::list<Relay> relays;
  while (!stopping_) {
    if (closing_) {
      relays.clear();
      closing_ = false;
    }
    std::vector<pollfd> watches = {{listener_.get(), POLLIN}};
    for (const Relay& relay : relays)
      watches.insert(watches.end(), {{relay.client.get(), POLLIN}, {relay.is_held() ? -1 : relay.server.fd(), POLLIN}});
    ::poll(watches.data(), watches.size(), 10);
    const pollfd* watch = &watches.front();
    relays.remove_if([&](Relay& relay) {
      const pollfd &client = *++watch, &server = *++watch;
      return (client.revents != 0 && !pass(relay, true)) || (server.revents != 0 && !pass(relay, false));
    });
    if (watches.front().revents == 0) continue;
    Fd client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (refusing_) continue;
    ++connections_;
    try {
      relays.push_back({std::move(client), Stream::connect(server_)});
    } catch (const std::exception&) {
      // The server is down, and the client sees its connection closed.
    }
  }
}

bool TcpProxy::pass(Relay& relay, bool is_from_client) {
  int from = relay.client.get(), to = relay.server.fd();
  if (!is_from_client) {
    std::swap(from, to);
    if (relay.is_slow && !std::exchange(relay.held_until, std::nullopt)) {
      relay.held_until = std::chrono::steady_clock::now() + 50ms;
      return true;
    }
  }
  char buffer[16 * 1024];
  const ssize_t size = ::recv(from, buffer, sizeof buffer, 0);
  if (size <= 0) return false;
  relay.is_slow |= !slow_marker_.empty() && std::string_view(buffer, size).find(slow_marker_) != std::string_view::npos;
  if (is_from_client && (allowance_ -= size) < 0) return true;
  return ::send(to, buffer, size, MSG_NOSIGNAL) == size;
}

}  // namespace safegate::test
