#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "outputs/peers/blocking/tether.h"
#include "outputs/peers/peer_blueprint.h"

// What an output on a library that blocks has to provide: a blueprint that makes sessions. Threads, lookups, the
// address policy, time limits, reloads and shutdown are dealt with around them.
namespace safegate::outputs {

// One attempt, as a worker sees it.
struct Errand {
  // Starts the response_timeout.
  void await_reply() const { awaited_since.store(now(), std::memory_order_relaxed); }

  const Copy& copy;
  PeerCall call;
  std::shared_ptr<const net::AddressPolicy> policy;
  uint64_t max_reply = 0;
  Instant deadline;
  // Those of the peer's host that the policy allows, best first.
  std::vector<net::Ip> addresses;
  mutable std::atomic<Instant> awaited_since{kNever};
};

// One connection, which the first errand that needs it makes. It belongs to one worker, and all its errands are for the
// same peer. It may outlive its blueprint, so its destructor must not use that.
class Session {
 public:
  virtual ~Session() = default;

  // It may block, until the tether is cut.
  virtual engine::Outcome send(const Errand& errand) = 0;

  bool is_broken() const { return broken_; }

 protected:
  // The outcome when the connection could not be made or kept. If it had served earlier errands, the server may merely
  // have closed it meanwhile, so this errand is run once more in a new session.
  engine::Outcome broken(const Errand& errand, std::string detail) {
    broken_ = true;
    return errand.call.unreachable(std::move(detail));
  }

 private:
  bool broken_ = false;
};

class WorkerPool;

class BlockingBlueprint : public PeerBlueprint {
 public:
  std::unique_ptr<engine::Output> open(Context& context) const final;

  // On a worker's thread. The tether outlives the session.
  virtual std::unique_ptr<Session> new_session(const Peer& peer, Tether& tether) const = 0;
  // Sets the detail properties that follow from what a session reported.
  virtual void add_properties(engine::Outcome& /*outcome*/) const {}

 protected:
  // As the base's, and it makes the pool.
  std::optional<Peer> read_peer(const config::Table& table, config::Component& component, const Traits& traits);

 private:
  std::shared_ptr<WorkerPool> pool_;
};

}  // namespace safegate::outputs
