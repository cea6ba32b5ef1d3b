#include "cluster/peers/peer_client.h"

#include "admin/cluster.h"
#include "base/log.h"

namespace safegate::cluster {
namespace {

constexpr Duration kPeerConnectTimeout = 2s, kPeerTimeout = 10s, kSparedFor = 5s;

// The settings were checked when the configuration was read, so making the context cannot fail.
net::TlsContext::Shared tls_for_peers(net::TlsClientSettings settings) {
  settings.ca_replaces_roots = true;
  return *net::TlsContext::client(settings);
}

// Returns an empty text if the peer has answered the query.
std::string peer_failure(const http::Outcome& outcome) {
  if (!outcome) return outcome.error().message;
  if (outcome->status == 403 && outcome->body.find("client_ca") != std::string::npos) {
    return "it asks for a certificate; set cluster.tls.cert and cluster.tls.key";
  }
  if (outcome->status == 401 || outcome->status == 403) return "it has another admin.token";
  if (outcome->status == 400) return "it is catching up, or is of another version";
  return outcome->status == 200 ? "" : fmt::format("it answered {}", outcome->status);
}

}  // namespace

PeerClient::PeerClient(const Settings& settings, std::function<std::string()> token)
    : settings_(settings),
      token_(std::move(token)),
      tls_(tls_for_peers(settings.tls)),
      client_({.connect_timeout = kPeerConnectTimeout}),
      health_(settings.peers.size()) {}

std::vector<std::optional<std::string>> PeerClient::ask(std::string_view query) {
  const std::string headers = fmt::format("Authorization: Bearer {}\r\n", token_());
  std::vector<size_t> asked;
  std::vector<http::ClientRequest> requests;
  for (size_t peer = 0; peer < settings_.peers.size(); ++peer) {
    if (is_spared(peer)) continue;
    const Result<http::Url> url = http::parse_url(settings_.peers[peer]);
    if (!url) {
      note(peer, url.error().message, false);
      continue;
    }
    asked.push_back(peer);
    requests.push_back({.origin = url->origin,
                        .method = "POST",
                        .target = admin::kPeerPath,
                        .headers = headers,
                        .body = query,
                        .deadline = now() + kPeerTimeout,
                        .keep_body = SIZE_MAX,
                        .tls = tls_});
  }
  std::vector<http::Outcome> outcomes = client_.exchange_all(std::move(requests));

  std::vector<std::optional<std::string>> answers(settings_.peers.size());
  for (size_t i = 0; i < asked.size(); ++i) {
    http::Outcome& outcome = outcomes[i];
    const std::string failure = peer_failure(outcome);
    note(asked[i], failure, !outcome && outcome.error().timed_out());
    if (failure.empty()) answers[asked[i]] = std::move(outcome->body);
  }
  return answers;
}

bool PeerClient::is_spared(size_t peer) {
  const std::lock_guard lock(mutex_);
  return now() < health_[peer].spared_until;
}

void PeerClient::note(size_t peer, const std::string& failure, bool timed_out) {
  const std::lock_guard lock(mutex_);
  PeerHealth& health = health_[peer];
  if (timed_out) health.spared_until = now() + kSparedFor;
  if (std::exchange(health.is_failing, !failure.empty()) == !failure.empty()) return;
  if (failure.empty()) return log::info("cluster: the peer {} answers again", settings_.peers[peer]);
  log::warn("cluster: the peer {} does not answer: {}", settings_.peers[peer], failure);
}

}  // namespace safegate::cluster
