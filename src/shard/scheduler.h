#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "base/text.h"
#include "base/timer_wheel.h"
#include "engine/intake.h"
#include "engine/metrics.h"
#include "engine/output.h"
#include "engine/store.h"
#include "shard/cadence.h"
#include "shard/family_sizes.h"
#include "shard/feeder.h"
#include "shard/journal.h"
#include "shard/lane.h"

namespace safegate::shard {

// A graph, with an open output for each of its outputs.
struct Routes {
  std::shared_ptr<const config::Graph> graph;
  TextMap<std::unique_ptr<engine::Output>> outputs;
};

// Runs one store's messages: it commits steps, keeps the front of each lane in memory, starts attempts when time and
// limits allow, and asks the engine what follows. It belongs to one thread, and reaches the world only through its
// surroundings, its store and its outputs, so a simulation can stand in for all of them.
class Scheduler final : public engine::Intake, public engine::StepSink, private engine::Store::Listener {
 public:
  // These, and the store, must outlive the scheduler. A shard's schedulers share them.
  struct Surroundings {
    const Clock& clock;
    TimerWheel& timers;
    // Rung when turn() has work that no timer, store or output brought.
    Doorbell& doorbell;
    Budget& budget;
    Commons& commons;
    engine::ShardMetrics& metrics;
  };

  // Make every scheduler of the process before any takes a turn: that is when ordered lanes show what they hold.
  Scheduler(Surroundings surroundings, engine::Store& store, std::shared_ptr<const Routes> routes);
  ~Scheduler();

  // An attempt keeps the routes that it started with. Their owner must keep them too, for as long as anything else
  // does, so that an output is not destroyed inside its own call.
  void configure(std::shared_ptr<const Routes> routes);

  void accept(std::shared_ptr<Content> content, engine::Terms terms, engine::Waiter& waiter, uint64_t ticket) override;
  void submit(engine::Step step) override;
  void submit(engine::Switch change) override { journal_.add(std::move(change)); }

  // Call it after every batch of events and timers. If it returns true, call it again without waiting for any.
  bool turn();
  // Whether an attempt has finished since.
  bool needs_turn() const { return !ready_.empty(); }

  // Starts no more attempts.
  void wind_down() {
    winding_down_ = true;
    store_.wind_down();
  }
  bool all_written() const { return journal_.idle() && store_.is_settled(); }
  bool at_rest() const { return flights_.size() == spare_flights_.size() && all_written(); }

 private:
  class Flight;

  // Why a lane has stopped moving.
  struct Wait {
    Instant until = kNever;
    bool keeps_places = false;
  };

  void on_committed(std::unique_ptr<engine::Batch> batch) override;
  void on_taken(std::unique_ptr<engine::Take> take) override;
  void on_waiting(const engine::WaitingLane& lane) override { expect_stored(lane); }
  void on_recalled(const engine::LaneName& name) override;

  Lane& lane_named(std::string_view component, std::string_view destination);
  void connect(Lane& lane);
  void expect_stored(const engine::WaitingLane& waiting);
  void retire(Lane& lane);

  void record(engine::Step&& step, Journal::Note note = {});
  void settle(std::unique_ptr<Copy>& copy, bool stored);
  void supersede(Versions versions);
  void give_back(Lane& lane);

  void attend(Lane& lane);
  Instant dispatch(Lane& lane);
  bool move_first(Lane& lane, Wait& wait);
  bool has_come(Instant time, Wait& wait) const;
  bool block(Lane& lane);
  bool has_room_for_attempt(Lane& lane, Wait& wait);
  bool start_attempt(Lane& lane);
  void tell_commons(const Flight& flight, const engine::Outcome& outcome, Moment now);
  void finish_attempt(Flight& flight, engine::Outcome&& outcome);
  void commit_unless_held();

  Surroundings around_;
  engine::Store& store_;
  Pager& pager_;
  std::shared_ptr<const Routes> routes_;
  Journal journal_;
  Cadence cadence_;
  Feeder feeder_;
  FamilySizes family_sizes_;
  Instant now_;
  bool winding_down_ = false;

  // By component and destination, with a space between.
  TextMap<std::unique_ptr<Lane>> lanes_;
  std::string lane_key_;
  Lane* latest_lane_ = nullptr;
  LaneLine<&Lane::is_ready> ready_;
  // Those that wait for a page, and by standing, those that wait for the shard's budget.
  LaneLine<&Lane::is_blocked> blocked_;
  LaneLine<&Lane::is_starved> starved_[std::size(kStandings)];

  std::vector<std::unique_ptr<Flight>> flights_;
  std::vector<Flight*> spare_flights_;
};

// One attempt in flight.
class Scheduler::Flight final : public engine::Attempt {
 public:
  explicit Flight(Scheduler& scheduler) : scheduler_(scheduler) {}

  const Copy& copy() const override { return *cargo; }
  void finish(engine::Outcome&& outcome) override { scheduler_.finish_attempt(*this, std::move(outcome)); }

  std::unique_ptr<Copy> cargo;
  Lane* lane = nullptr;
  std::shared_ptr<const Routes> routes;
  bool doubtful = false;
  bool in_order = false;
  // An operator has changed the copy since, so it must not be tried again as it is.
  bool superseded = false;
  Breaker::Leave by_output = Breaker::Leave::given;
  Breaker::Leave by_destination = Breaker::Leave::given;

 private:
  Scheduler& scheduler_;
};

}  // namespace safegate::shard
