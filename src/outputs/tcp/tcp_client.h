#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/log_quota.h"
#include "net/buffer_budget.h"
#include "net/resolver.h"
#include "outputs/common/stray_reply_counter.h"
#include "outputs/tcp/tcp_request.h"

namespace safegate::outputs {

class TcpConnection;

// The connections of all tcp outputs. Only the first shard's client is used, because many receivers take one connection
// at a time, and messages without replies keep their order only on one connection. Owned by the Shard; call only on its
// thread, except for loop().
class TcpClient {
 public:
  // A TcpProtocol's fingerprint, a host and a port.
  using Key = std::tuple<size_t, std::string, uint16_t>;

  TcpClient(net::Loop& loop, net::Resolver& resolver, StrayReplyCounter& strays, engine::LateFailureSink late_failures);
  ~TcpClient();

  // Any thread may call this, to post requests to the loop.
  net::Loop& loop() const { return loop_; }

  // The connections of outputs that have gone or changed are closed once they are idle.
  void configure(const config::Graph& graph);
  void send(TcpRequest&& request);
  // Closes the present connections once they are idle.
  void retire_connections();
  // Retires every connection, and calls `done` once all have closed.
  void wind_down(std::function<void()> done);
  // Closes every connection at once. It drops the requests that are under way, and any that come later.
  void stop();

  // The functions from here on are for TcpConnection.
  net::Resolver& resolver() { return resolver_; }
  StrayReplyCounter& strays() { return strays_; }
  net::BufferBudget& replies() { return replies_; }
  log::Quota& warnings() { return warnings_; }
  void fail_late(engine::LateFailure failure) { late_failures_(std::move(failure)); }
  void remove(const Key& key, const TcpConnection& connection);

 private:
  net::Loop& loop_;
  StrayReplyCounter& strays_;
  engine::LateFailureSink late_failures_;
  net::Resolver& resolver_;
  net::BufferBudget replies_{loop_, {.bytes = 32 * kMiB}};
  log::Quota warnings_;
  std::set<size_t> fingerprints_;
  std::multimap<Key, std::unique_ptr<TcpConnection>> connections_;
  std::function<void()> wound_down_;
  bool stopped_ = false;
};

}  // namespace safegate::outputs
