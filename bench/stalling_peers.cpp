#include "bench/stalling_peers.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>

namespace safegate::bench {
namespace {

constexpr size_t kAnnouncedBody = kMiB;
constexpr size_t kNearlyWholeBody = kAnnouncedBody - kKiB;
constexpr size_t kEarlyStall = 32 * kKiB;
constexpr size_t kOneLateStallIn = 25;

// With loopback's large segments the kernel would buffer a whole body, and so spare the gateway from holding it. These
// settings are those of a peer on Ethernet.
bool limit_kernel_buffers(const Descriptor& socket) {
  const int segment = 1460, buffer = 64 * 1024;
  return ::setsockopt(socket.get(), IPPROTO_TCP, TCP_MAXSEG, &segment, sizeof segment) == 0 &&
         ::setsockopt(socket.get(), SOL_SOCKET, SO_SNDBUF, &buffer, sizeof buffer) == 0;
}

// Completes a head, and adds most of the body that it announces.
std::string with_unfinished_body(std::string_view head) {
  return fmt::format("{}Content-Length: {}\r\n\r\n{}", head, kAnnouncedBody, std::string(kNearlyWholeBody, 'x'));
}

}  // namespace

StallingConnection::StallingConnection(net::Loop& loop, Descriptor socket, std::string_view text, uint64_t& bytes_moved)
    : socket_(std::move(socket)),
      unsent_(text),
      bytes_moved_(bytes_moved),
      readable_(loop, socket_.get(), net::FdWatcher::For::reading, [this] { read(); }),
      writable_(loop, socket_.get(), net::FdWatcher::For::writing, [this] { write(); }) {}

void StallingConnection::read() {
  char discarded[64 * kKiB];
  const ssize_t size = ::recv(socket_.get(), discarded, sizeof discarded, 0);
  if (size < 0 && errno == EAGAIN) return;
  if (size <= 0) return end();
  bytes_moved_ += size;
  start_sending();
}

void StallingConnection::write() {
  const ssize_t size = ::send(socket_.get(), unsent_.data(), unsent_.size(), MSG_NOSIGNAL);
  if (size < 0 && errno == EAGAIN) return;
  if (size < 0) return end();
  bytes_moved_ += size;
  unsent_.remove_prefix(size);
  writable_.enable(!unsent_.empty());
}

void StallingConnection::end() {
  readable_.enable(false);
  writable_.enable(false);
  is_open_ = false;
}

Result<std::unique_ptr<StallingTargets>> StallingTargets::listen(net::Loop& loop, const ReservedPort& port,
                                                                 Stall stall) {
  Result<Descriptor> listener = port.listen();
  if (!listener) return listener.error();
  if (!limit_kernel_buffers(*listener)) return Error{"cannot set up a stalling target: " + errno_text(errno)};
  return std::unique_ptr<StallingTargets>(new StallingTargets(loop, std::move(*listener), stall));
}

StallingTargets::StallingTargets(net::Loop& loop, Descriptor listener, Stall stall)
    : loop_(loop),
      listener_(std::move(listener)),
      stall_(stall),
      answer_(stall == Stall::within_answer ? with_unfinished_body("HTTP/1.1 200 OK\r\n") : ""),
      acceptable_(loop, listener_.get(), net::FdWatcher::For::reading, [this] { accept(); }) {
  acceptable_.enable(true);
}

void StallingTargets::accept() {
  while (Descriptor socket{::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)}) {
    sockaddr_storage own{};
    socklen_t size = sizeof own;
    if (::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own), &size) != 0) continue;
    auto& connection = connections_[net::Address::from(reinterpret_cast<const sockaddr&>(own)).text()];
    connection = std::make_unique<StallingConnection>(loop_, std::move(socket), answer_, bytes_moved_);
    if (stall_ != Stall::before_reading) connection->start_reading();
  }
}

StalledUploads::StalledUploads(net::Loop& loop, const net::Address& gateway, std::string_view path,
                               std::string_view headers)
    : loop_(loop),
      gateway_(gateway),
      request_(with_unfinished_body(fmt::format("POST {} HTTP/1.1\r\nHost: {}\r\n{}", path, gateway.text(), headers))) {
}

Status StalledUploads::add() {
  const net::SocketAddress name = gateway_.for_socket();
  Descriptor socket(::socket(name.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket || !limit_kernel_buffers(socket) ||
      (::connect(socket.get(), name.get(), name.size) != 0 && errno != EINPROGRESS)) {
    const int error = errno;
    return Error{fmt::format("cannot start upload {}: {}", started() + 1, errno_text(error))};
  }
  const size_t sent = started() % kOneLateStallIn == 0 ? request_.size() : kEarlyStall;
  StallingConnection& upload =
      connections_.emplace_back(loop_, std::move(socket), std::string_view(request_).substr(0, sent), bytes_moved_);
  upload.start_sending();
  upload.start_reading();
  return Ok{};
}

uint64_t StalledUploads::still_open() const {
  return std::ranges::count_if(connections_, &StallingConnection::is_open);
}

}  // namespace safegate::bench
