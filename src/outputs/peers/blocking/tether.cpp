#include "outputs/peers/blocking/tether.h"

#include <sys/socket.h>

namespace safegate::outputs {

void Tether::tie(int socket) {
  const std::lock_guard lock(mutex_);
  sockets_.push_back(socket);
  if (is_cut()) shutdown(socket, SHUT_RDWR);
}

void Tether::untie(int socket) {
  const std::lock_guard lock(mutex_);
  std::erase(sockets_, socket);
}

void Tether::cut() {
  const std::lock_guard lock(mutex_);
  cut_.store(true, std::memory_order_relaxed);
  for (const int socket : sockets_) shutdown(socket, SHUT_RDWR);
}

void Tether::stop_listening() {
  const std::lock_guard lock(mutex_);
  for (const int socket : sockets_) shutdown(socket, SHUT_RD);
}

}  // namespace safegate::outputs
