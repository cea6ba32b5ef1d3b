#include "net/listener.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <fstream>

namespace safegate::net {
namespace {

// The kernel lowers the backlog to net.core.somaxconn.
constexpr int kBacklog = 65535;
constexpr int kAcceptsPerTurn = 64;
constexpr Duration kAcceptorRest = 50ms;

bool switch_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  return setsockopt(socket.get(), level, option, &on, sizeof on) == 0;
}

Error listen_error(const Address& address, int error) {
  const char* advice = error == EADDRINUSE      ? "; another program, perhaps another gateway, listens there"
                       : error == EADDRNOTAVAIL ? "; this machine has no such address"
                       : error == EACCES        ? "; ports below 1024 need privileges"
                                                : "";
  return {fmt::format("cannot listen on {}: {}{}", address.text(), errno_text(error), advice)};
}

// Where the kernel's tables cannot be read, a listener is the likelier cause.
bool is_listened_on(uint16_t port) {
  const std::string local_end = fmt::format(":{:04X}", port);
  bool is_known = false;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string row, local, remote, state, rest; std::getline(table >> row >> local >> remote >> state, rest);) {
      is_known = true;
      if (state == "0A" && local.ends_with(local_end)) return true;
    }
  }
  return !is_known;
}

}  // namespace

PortHolder holder_of(const Address& address) {
  const SocketAddress local = address.for_socket();
  const Descriptor probe(socket(local.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const bool is_taken = probe && switch_on(probe, SOL_SOCKET, SO_REUSEADDR) &&
                        bind(probe.get(), local.get(), local.size) != 0 && errno == EADDRINUSE;
  return !is_taken ? PortHolder::none : is_listened_on(address.port) ? PortHolder::listener : PortHolder::connection;
}

// The first socket takes the port alone, which fails if anyone has it, and only then lets the others join. Accepted
// sockets inherit TCP_NODELAY.
Result<ListenSockets> listen_on(const Address& address, size_t count) {
  ListenSockets listening{address, {}};
  while (listening.sockets.size() < count) {
    const bool first = listening.sockets.empty();
    SocketAddress local = listening.address.for_socket();
    Descriptor socket(::socket(local.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    const bool ready =
        socket && switch_on(socket, SOL_SOCKET, SO_REUSEADDR) && switch_on(socket, IPPROTO_TCP, TCP_NODELAY) &&
        (first || switch_on(socket, SOL_SOCKET, SO_REUSEPORT)) && bind(socket.get(), local.get(), local.size) == 0 &&
        listen(socket.get(), kBacklog) == 0 && (count == 1 || switch_on(socket, SOL_SOCKET, SO_REUSEPORT)) &&
        getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local.storage), &local.size) == 0;
    if (!ready) return listen_error(address, errno);
    listening.address = Address::from(*local.get());
    listening.sockets.push_back(std::move(socket));
  }
  return listening;
}

Acceptor::Acceptor(Loop& loop, Descriptor socket, OnAccepted accepted)
    : loop_(loop),
      socket_(std::move(socket)),
      accepted_(std::move(accepted)),
      watch_(loop, socket_.get(), FdWatcher::For::reading, [this] { accept_some(); }),
      rest_([this] { update_watch(); }) {
  update_watch();
}

void Acceptor::pause(bool paused) {
  paused_ = paused;
  update_watch();
}

void Acceptor::accept_some() {
  for (int i = 0; i < kAcceptsPerTurn && !paused_; ++i) {
    SocketAddress peer{.size = sizeof(sockaddr_storage)};
    Descriptor socket(
        accept4(socket_.get(), reinterpret_cast<sockaddr*>(&peer.storage), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (socket) {
      accepted_(std::move(socket), Address::from(*peer.get()).ip);
    } else if (errno == EAGAIN) {
      return;
    } else if (errno != ECONNABORTED) {
      loop_.timers().set(rest_, loop_.now() + kAcceptorRest);
      return update_watch();
    }
  }
}

}  // namespace safegate::net
