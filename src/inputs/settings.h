#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "engine/metrics.h"
#include "http/server.h"
#include "inputs/intake_rate.h"
#include "inputs/submission.h"

namespace safegate::inputs {

// The words in which senders are told that the store has not confirmed a message. A local store confirms or refuses
// every message.
struct StoreRefusalSettings {
  // What the store is called, and what a sender is advised, if it leaves a message unconfirmed.
  std::string name = "store";
  std::string unconfirmed_advice = "Send it again.";
};

// A [sender.NAME], as intake needs it. The shards share ownership, and any thread may use it.
struct NamedSender {
  std::string name;
  std::vector<std::string> tokens;
  std::set<std::string, std::less<>> inputs;
  // The quota in bytes, or zero if there is none.
  uint64_t max_stored = 0;
  HeaderDefaults defaults;
  // These two last over a reload. The rate is null if there is no limit.
  std::shared_ptr<IntakeRate> rate;
  std::shared_ptr<engine::SenderRefusals> refusals;
  // A client whose certificate has one of these names is this sender.
  std::vector<std::string> certificate_names;
};

// The [ingress] table and the senders, as one shard's intake needs them. It is a plain value that any thread may use.
struct Settings {
  bool asks_for_token() const { return !tokens.empty() || !senders.empty() || only_signed; }
  bool asks_for_certificate() const { return server.tls && server.tls->asks_for_certificate(); }

  // The tokens of anonymous senders.
  std::vector<std::string> tokens;
  TextMap<std::shared_ptr<const NamedSender>> senders;
  // Only verified inputs take requests, since the listener is public and no token or address list guards the rest.
  bool only_signed = false;
  http::ServerSettings server;
  Duration dedup_window = 1h;
  StoreRefusalSettings store;
};

}  // namespace safegate::inputs
