#pragma once

#include <atomic>
#include <mutex>
#include <vector>

namespace safegate::outputs {

// Lets another thread end a library's blocking call, by shutting down the sockets that it waits on. A wait that has no
// socket asks is_cut() now and then.
class Tether {
 public:
  // A socket must be untied before it is closed.
  void tie(int socket);
  void untie(int socket);

  void cut();
  bool is_cut() const { return cut_.load(std::memory_order_relaxed); }
  void renew() { cut_.store(false, std::memory_order_relaxed); }

  // A library can still say goodbye to its server, but no longer waits for the answer.
  void stop_listening();

 private:
  std::mutex mutex_;
  std::vector<int> sockets_;
  std::atomic<bool> cut_{false};
};

}  // namespace safegate::outputs
