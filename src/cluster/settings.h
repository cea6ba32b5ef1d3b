#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "base/units.h"
#include "net/tls.h"

namespace safegate::cluster {

struct BrokerAddress {
  bool operator==(const BrokerAddress&) const = default;

  std::string host;
  uint16_t port = 0;
  bool has_tls = false;
  std::string user;
  std::string password;
  std::string virtual_host;
};

// The [cluster] table. It is a part of the Configuration and never changes, so any thread may read it.
struct Settings {
  bool operator==(const Settings& other) const {
    const auto written = [](const Settings& each) {
      return std::tie(each.name, each.node, each.brokers, each.peers, each.tls.ca, each.tls.cert, each.tls.key);
    };
    return written(*this) == written(other);
  }

  // The name of the exchange, and the prefix of each queue's name.
  std::string name = "safegate";
  std::string node;
  std::vector<BrokerAddress> brokers;
  // The admin listeners of the other nodes, without a final slash. This node's own may be among them.
  std::vector<std::string> peers;
  // The TLS settings apply to brokers and peers alike.
  net::TlsClientSettings tls;
  net::TlsContext::Shared tls_context;
};

}  // namespace safegate::cluster
