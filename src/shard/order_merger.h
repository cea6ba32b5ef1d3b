#pragma once

#include <mutex>
#include <set>

#include "base/time.h"
#include "shard/waker.h"

namespace safegate::shard {

// Merges the lanes of one ordered output, in every store, into one order. Copies get rising ranks as they arrive. Each
// lane shows the lowest rank that it has not finished on disk, and a copy may go when no other lane shows a lower one.
// The output's SharedComponent owns it, and lanes of any shard use it through a Participant.
class OrderMerger {
 public:
  // One lane's part in the merge, for that lane's thread only. The merger must outlive it.
  class Participant {
   public:
    Participant(OrderMerger& merger, LaneWaker waker) : merger_(merger), waker_(waker) {}
    ~Participant() { show(kNever); }

    // Draws the next rank and shows it under the same lock, so that no later rank can slip past it.
    Instant draw_rank(Instant now);
    void show(Instant lowest_rank);
    // Whether no other lane shows a lower rank. If one does, the waker is called when that may have changed.
    bool is_first(Instant rank);

   private:
    void move_to(Instant rank);

    OrderMerger& merger_;
    const LaneWaker waker_;
    Instant shown_ = kNever;
    bool waiting_ = false;
  };

 private:
  std::mutex mutex_;
  Instant last_rank_;
  std::set<std::pair<Instant, Participant*>> participants_;
};

}  // namespace safegate::shard
