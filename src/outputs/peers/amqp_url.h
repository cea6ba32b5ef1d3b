#pragma once

#include "net/amqp_connection.h"
#include "outputs/peers/peer.h"

namespace safegate::outputs {

// An amqp:// or amqps:// URL. The peer's realm is its virtual host.
Result<Peer> parse_amqp_url(std::string_view url);

// With the broker's usual guest account, if the peer names none.
net::AmqpLogin amqp_login_of(const Peer& peer);

}  // namespace safegate::outputs
