#include "integration/tcp_proxy.h"

#include <poll.h>
#include <sys/socket.h>

#include <list>
#include <stdexcept>
#include <vector>

namespace safegate::test {

TcpProxy::TcpProxy(const Endpoint& server) : server_(server), listener_(bind_socket({}, SOCK_STREAM)) {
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
  std::list<std::pair<Fd, Stream>> pairs;
  while (!stopping_) {
    if (closing_) {
      pairs.clear();
      closing_ = false;
    }
    std::vector<pollfd> watches = {{listener_.get(), POLLIN}};
    for (const auto& [client, server] : pairs)
      watches.insert(watches.end(), {{client.get(), POLLIN}, {server.fd(), POLLIN}});
    ::poll(watches.data(), watches.size(), 10);
    const pollfd* watch = &watches.front();
    pairs.remove_if([&](const auto&) {
      const pollfd &client = *++watch, &server = *++watch;
      return (client.revents != 0 && !pass(client.fd, server.fd, true)) ||
             (server.revents != 0 && !pass(server.fd, client.fd, false));
    });
    if (watches.front().revents == 0) continue;
    Fd client(::accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (refusing_) continue;
    ++connections_;
    try {
      pairs.emplace_back(std::move(client), Stream::connect(server_));
    } catch (const std::exception&) {
      // The server is down, and the client sees its connection closed.
    }
  }
}

bool TcpProxy::pass(int from, int to, bool is_from_client) {
  char buffer[16 * 1024];
  const ssize_t size = ::recv(from, buffer, sizeof buffer, 0);
  if (size <= 0) return false;
  if (is_from_client && (allowance_ -= size) < 0) return true;
  return ::send(to, buffer, size, MSG_NOSIGNAL) == size;
}

}  // namespace safegate::test
