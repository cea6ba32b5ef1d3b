#pragma once

#include "e2e/routing_support.h"

// Builds the requests of named senders and flows. Call these on the test's own thread.
namespace safegate::test {

inline const std::string kSendersAnnAndBob =
    "sender.ann.token = 'the-token-of-ann'\nsender.bob.token = 'the-token-of-bob'\n";

// Returns `more` with the headers of a sender and a flow. An empty name is left out.
inline Headers owned_by(const std::string& sender, const std::string& flow, Headers more = {}) {
  if (!sender.empty()) more.emplace_back("X-SAFE-Token", "the-token-of-" + sender);
  if (!flow.empty()) more.emplace_back("X-SAFE-Flow", flow);
  return more;
}

// An attempt with this header hangs for as long as its target lets it.
inline const Header kOutlastsTheTest = {"X-SAFE-Timeout", "1h"};

// Treats the requests for `path` as told, and answers the others with 200.
inline Behaviour only_at(const std::string& path, const Behaviour& behaviour) {
  return [=](Exchange& exchange) { exchange.request.path == path ? behaviour(exchange) : exchange.reply(200); };
}

// Waits until the message has finished, and returns how many requests reached the target before its first.
inline size_t await_place(const Gateway& gateway, const Target& target, const std::string& id) {
  gateway.await_state(id, "finished");
  for (const Request& request : target.requests()) {
    if (request.id() == id) return request.number;
  }
  require(false, id + " finished without reaching " + target.origin());
  return 0;
}

}  // namespace safegate::test
