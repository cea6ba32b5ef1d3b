#pragma once

#include <memory>

#include "cluster/broker/broker.h"
#include "cluster/settings.h"
#include "net/loop.h"

namespace safegate::net {
class Resolver;
}

namespace safegate::cluster {

// What a session is for, in the words of the log and of the broker's console. Both are literals.
struct SessionPurpose {
  std::string_view name;
  // What follows from a failure, for as long as no broker can be reached.
  std::string_view consequence;
};

// Returns a Broker that speaks AMQP on the loop. The arguments must outlive it.
std::unique_ptr<Broker> make_amqp_broker(net::Loop& loop, net::Resolver& resolver, const Settings& settings,
                                         SessionPurpose purpose);

}  // namespace safegate::cluster
