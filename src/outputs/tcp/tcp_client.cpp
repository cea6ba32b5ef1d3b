#include "outputs/tcp/tcp_client.h"

#include <algorithm>

#include "outputs/tcp/tcp_connection.h"

namespace safegate::outputs {
namespace {

// Messages may name any number of hosts. Past this many connections, a new connection serves one attempt.
constexpr size_t kMaxTcpConnectionsKept = 1024;

}  // namespace

TcpClient::TcpClient(net::Loop& loop, net::Resolver& resolver, StrayReplyCounter& strays,
                     engine::LateFailureSink late_failures)
    : loop_(loop), strays_(strays), late_failures_(std::move(late_failures)), resolver_(resolver) {}

TcpClient::~TcpClient() = default;

void TcpClient::configure(const config::Graph& graph) {
  fingerprints_.clear();
  for (const auto& [name, component] : graph.components) {
    if (const TcpProtocol* protocol = tcp_protocol_of(component)) fingerprints_.insert(protocol->fingerprint);
  }
  for (const auto& [key, connection] : connections_) {
    if (!fingerprints_.contains(std::get<0>(key))) connection->retire();
  }
}

void TcpClient::send(TcpRequest&& request) {
  if (stopped_) return;
  Key key{request.protocol->fingerprint, request.host, request.port};
  for (auto [each, end] = connections_.equal_range(key); each != end; ++each) {
    TcpConnection& connection = *each->second;
    if (!connection.has_room_for(request)) continue;
    if (connection.is_fit_for(request)) return connection.send(std::move(request));
    connection.retire();
  }
  auto made = std::make_unique<TcpConnection>(*this, key, request);
  TcpConnection& connection = *connections_.emplace(std::move(key), std::move(made))->second;
  if (!fingerprints_.contains(request.protocol->fingerprint) || connections_.size() > kMaxTcpConnectionsKept) {
    connection.retire();
  }
  connection.send(std::move(request));
}

void TcpClient::retire_connections() {
  for (const auto& [key, connection] : connections_) connection->retire();
}

void TcpClient::wind_down(std::function<void()> done) {
  if (connections_.empty()) return done();
  wound_down_ = std::move(done);
  configure({});
}

void TcpClient::stop() {
  stopped_ = true;
  while (!connections_.empty()) connections_.begin()->second->abandon();
}

void TcpClient::remove(const Key& key, const TcpConnection& connection) {
  const auto [first, end] = connections_.equal_range(key);
  const auto found = std::find_if(first, end, [&](const auto& each) { return each.second.get() == &connection; });
  loop_.dispose(std::move(connections_.extract(found).mapped()));
  if (connections_.empty() && wound_down_) std::exchange(wound_down_, nullptr)();
}

}  // namespace safegate::outputs
