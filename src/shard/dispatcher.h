#pragma once

#include <iterator>
#include <memory>
#include <vector>

#include "engine/metrics.h"
#include "shard/commit_batcher.h"
#include "shard/commit_policy.h"
#include "shard/lane_fetcher.h"
#include "shard/lane_table.h"
#include "shard/running_attempts.h"

namespace safegate::shard {

// Moves lanes from one state to the next: it starts what a ready lane may start, and leaves the lane where the thing
// that it then waits for will wake it. The Scheduler owns it; call it only on that shard's thread.
class Dispatcher {
 public:
  // All of these must outlive it.
  struct Dependencies {
    const Clock& clock;
    TimerWheel& timers;
    const SendBudget& budget;
    const CommitBatcher& batcher;
    CommitPolicy& commit_policy;
    LaneTable& lanes;
    LaneFetcher& fetcher;
    RunningAttempts& attempts;
    MutationQueue& mutations;
  };

  explicit Dispatcher(Dependencies deps) : deps_(deps) {}

  // Serves some of the lanes that are ready, or that the budget has room for. Returns whether it has left any of the
  // latter.
  bool turn(Instant now);
  void on_disk_writable();
  // Returns the lane's copies to the store.
  void give_back(Lane& lane);

  // Starts no more attempts.
  void wind_down() { is_winding_down_ = true; }
  bool is_winding_down() const { return is_winding_down_; }

 private:
  // Returns how many copies the lane has moved. The lane may be gone afterwards.
  size_t serve(Lane& lane);
  void enter(Lane& lane, Wait wait);
  Instant give_back_if_stuck(Lane& lane);

  Wait advance(Lane& lane);
  Wait fetch(Lane& lane, LaneState state);
  Wait wait_for_probe(Lane& lane, Instant cooled_at);
  Wait wait_for_room(Lane& lane);

  Dependencies deps_;
  Instant now_;
  bool is_winding_down_ = false;
  // The lanes with nothing in flight that wait for the budget, by standing, and by whether their next copy is small.
  // Room for one kind may be none for another.
  Lane::Queue awaiting_room_[std::size(kStandings)][2];
  Lane::Queue awaiting_disk_;
};

}  // namespace safegate::shard
