#pragma once

#include <functional>
#include <vector>

#include "base/descriptor.h"
#include "base/result.h"
#include "net/address.h"
#include "net/loop.h"

// Opens listening sockets, and accepts connections from them. Any thread may call the functions.
namespace safegate::net {

struct ListenSockets {
  Address address;  // with the port that was picked, if 0 was asked for
  std::vector<Descriptor> sockets;
};

// Opens `count` sockets on one port, among which the kernel spreads connections. It fails if anything listens there
// already, another gateway included. The error names the address and the cause.
Result<ListenSockets> listen_on(const Address& address, size_t count = 1);

enum class PortHolder {
  none,
  listener,
  // The kernel lends ports to outgoing connections, and one that has closed can keep its port for a minute.
  connection,
};

// Reports what keeps listen_on() from having this port. It neither listens nor connects.
PortHolder holder_of(const Address& address);

// Accepts connections from a listening socket; they come non-blocking, with TCP_NODELAY. When descriptors run out it
// pauses for a moment, and connections wait in the kernel's backlog. Owned by a server; call only on the loop's thread.
class Acceptor {
 public:
  using OnAccepted = std::function<void(Descriptor socket, const Ip& peer)>;

  // `accepted` may pause the acceptor, but not destroy it.
  Acceptor(Loop& loop, Descriptor socket, OnAccepted accepted);

  void pause(bool paused);

 private:
  void accept_some();
  void update_watch() { watch_.enable(!paused_ && !rest_.armed()); }

  Loop& loop_;
  Descriptor socket_;
  OnAccepted accepted_;
  FdWatcher watch_;
  Timer rest_;
  bool paused_ = false;
};

}  // namespace safegate::net
