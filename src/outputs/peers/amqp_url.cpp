#include "outputs/peers/amqp_url.h"

namespace safegate::outputs {

Result<Peer> parse_amqp_url(std::string_view url) {
  constexpr PeerScheme kSchemes[] = {{"amqp", 5672}, {"amqps", 5671}};
  Result<Peer> peer = parse_peer_url(url, kSchemes);
  if (!peer) return peer;
  if (peer->path.size() > net::kLongestAmqpName) return Error{"its virtual host is longer than 255 bytes"};
  peer->realm = peer->path.empty() ? net::AmqpLogin().virtual_host : peer->path;
  return peer;
}

net::AmqpLogin amqp_login_of(const Peer& peer) {
  net::AmqpLogin login{.virtual_host = peer.realm};
  if (!peer.user.empty()) login.user = peer.user;
  if (!peer.user.empty() || !peer.password.empty()) login.password = peer.password;
  return login;
}

}  // namespace safegate::outputs
