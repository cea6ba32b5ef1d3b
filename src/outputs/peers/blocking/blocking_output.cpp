// A shard's side of an output whose library blocks: it finds the addresses, hands over to a worker, and keeps the time.
#include <fmt/core.h>

#include "net/resolver.h"
#include "outputs/context.h"
#include "outputs/peers/blocking/session.h"
#include "outputs/peers/blocking/worker_pool.h"

namespace safegate::outputs {
namespace {

class BlockingOutput final : public engine::Output {
 public:
  BlockingOutput(Context& context, const BlockingBlueprint& blueprint, WorkerPool& pool)
      : context_(context), loop_(context.loop()), blueprint_(blueprint), pool_(pool) {
    pool_.add_user();
  }
  ~BlockingOutput() override { pool_.remove_user(); }

  void send(engine::Attempt& attempt) override {
    Result<PeerCall, engine::Outcome> call = blueprint_.call_for(attempt.copy());
    if (!call) return attempt.finish(engine::Outcome(call.error()));
    Trip& trip = trips_.emplace_back(*this, attempt, std::move(*call));
    trip.place = std::prev(trips_.end());
    keep_time(trip);

    const Peer& peer = trip.errand.call.peer;
    if (peer.host.empty()) return hand_over(trip);
    if (const net::Denial denial = trip.errand.policy->judge_host(peer.host, peer.port, trip.errand.call.purpose)) {
      return deny(trip, *denial);
    }
    if (const std::optional<net::Ip> ip = net::Ip::parse(peer.host)) return go_to(trip, {*ip});
    context_.resolver().resolve(peer.host, trip.lookup);
  }

 private:
  struct Trip {
    Trip(BlockingOutput& output, engine::Attempt& sending, PeerCall&& call)
        : attempt(sending),
          errand{.copy = sending.copy(),
                 .call = std::move(call),
                 .policy = output.context_.policy(),
                 .max_reply = output.context_.max_reply()},
          lookup([&output, this](const net::Resolution& resolution) { output.on_resolved(*this, resolution); }),
          timer([&output, this] { output.on_time(*this); }) {
      errand.deadline = now() + errand.call.timeout;
    }

    Instant reply_due() const {
      const Instant since = errand.awaited_since.load(std::memory_order_relaxed);
      return errand.call.response_timeout && since != kNever ? since + *errand.call.response_timeout : kNever;
    }

    engine::Attempt& attempt;
    Errand errand;
    engine::Outcome outcome;
    net::Lookup lookup;
    Timer timer;
    std::list<Trip>::iterator place;
  };

  void on_resolved(Trip& trip, const net::Resolution& resolution) {
    if (resolution.verdict == net::Resolution::Verdict::found) return go_to(trip, resolution.addresses);
    engine::Outcome outcome = trip.errand.call.unreachable(
        fmt::format("Cannot resolve {}: {}", printable(trip.errand.call.peer.host), peer_words(resolution.failure)));
    if (resolution.verdict == net::Resolution::Verdict::no_descriptor) outcome.kind = Kind::postponed;
    finish(trip, std::move(outcome));
  }

  void go_to(Trip& trip, const std::vector<net::Ip>& addresses) {
    const PeerCall& call = trip.errand.call;
    net::Denial denial;
    for (const net::Ip& ip : addresses) {
      denial = trip.errand.policy->judge_address(call.peer.host, {ip, call.peer.port}, call.purpose);
      if (!denial) trip.errand.addresses.push_back(ip);
    }
    if (trip.errand.addresses.empty()) return deny(trip, *denial);
    hand_over(trip);
  }

  void deny(Trip& trip, std::string_view why) {
    finish(trip, denied(fmt::format("Will not connect to {}: {}.", printable(trip.errand.call.peer.address()), why)));
  }

  // What is posted after the loop has stopped never runs, so it cannot meet an output that has gone.
  void hand_over(Trip& trip) {
    const auto done = [this, &trip](engine::Outcome&& outcome) {
      trip.outcome = std::move(outcome);
      loop_.post([this, &trip] { on_done(trip); });
    };
    if (pool_.submit({&blueprint_, &trip.errand, done})) return;
    finish(trip, {.kind = Kind::postponed, .detail = "No thread can be started."});
  }

  // The worker does not say when it begins to await a reply, so the timer looks in time.
  void keep_time(Trip& trip) {
    Instant look = std::min(trip.errand.deadline, trip.reply_due());
    if (const auto& wait = trip.errand.call.response_timeout) look = std::min(look, loop_.now() + *wait);
    loop_.timers().set(trip.timer, look);
  }

  // The attempt lasts until the worker has let go, so that the next one of an ordered output cannot overlap it.
  void on_time(Trip& trip) {
    if (loop_.now() < std::min(trip.errand.deadline, trip.reply_due())) return keep_time(trip);
    if (trip.lookup.pending()) return finish(trip, trip.errand.call.timed_out());
    pool_.cut_off(trip.errand);
  }

  void on_done(Trip& trip) {
    const PeerCall& call = trip.errand.call;
    const Instant due = std::min(trip.errand.deadline, trip.reply_due());
    if (trip.outcome.kind == Kind::sent || now() < due) return finish(trip, std::move(trip.outcome));
    if (due == trip.errand.deadline) return finish(trip, call.timed_out());
    finish(trip, {.kind = Kind::connection_error,
                  .cause = Cause::no_reply,
                  .detail = fmt::format("No reply came within response_timeout ({}).",
                                        format_duration(*call.response_timeout)),
                  .timed_out = true});
  }

  void finish(Trip& trip, engine::Outcome outcome) {
    engine::Attempt& attempt = trip.attempt;
    trips_.erase(trip.place);
    blueprint_.add_properties(outcome);
    attempt.finish(std::move(outcome));
  }

  Context& context_;
  net::Loop& loop_;
  const BlockingBlueprint& blueprint_;
  WorkerPool& pool_;
  std::list<Trip> trips_;
};

}  // namespace

std::unique_ptr<engine::Output> BlockingBlueprint::open(Context& context) const {
  auto output = std::make_unique<BlockingOutput>(context, *this, *pool_);
  context.adopt(pool_);
  return output;
}

std::optional<Peer> BlockingBlueprint::read_peer(const config::Table& table, config::Component& component,
                                                 const Traits& traits) {
  std::optional<Peer> sample = PeerBlueprint::read_peer(table, component, traits);
  pool_ = std::make_shared<WorkerPool>(component.concurrency);
  return sample;
}

}  // namespace safegate::outputs
