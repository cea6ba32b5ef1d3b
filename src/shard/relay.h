#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "engine/intake.h"
#include "net/outbox.h"

namespace safegate::shard {

// Carries keyed messages to the shard that runs their store, in order, and the verdicts back. It belongs to its loop's
// thread. Destroy relays only when every loop has stopped for good, and before any loop.
class Relay {
 public:
  using IntakeOf = std::function<engine::Intake&(uint32_t store)>;

  Relay(net::Loop& loop, IntakeOf own_intake);
  ~Relay();

  void send(Relay& to, uint32_t store, std::shared_ptr<Content> content, engine::Terms terms, engine::Waiter& waiter,
            uint64_t ticket);
  // In every turn.
  void poll();

 private:
  struct Parcel;
  struct Channel;

  net::Loop& loop_;
  IntakeOf own_intake_;
  // Made on first use, since most processes never see a key.
  std::map<Relay*, std::unique_ptr<Channel>> outgoing_;
  std::vector<Channel*> incoming_;
  // ingress.max_buffered bounds how many are under way.
  std::vector<std::unique_ptr<Parcel>> parcels_;
  std::vector<Parcel*> spare_parcels_;
};

}  // namespace safegate::shard
