#pragma once

#include <mutex>
#include <set>
#include <tuple>

#include "base/time.h"
#include "shard/waker.h"

namespace safegate::shard {

class SharedFlow;

// Merges the lanes of one ordered output, in every store, into one order. Copies get rising ranks as they arrive. Each
// lane shows the lowest rank that it has not finished on disk, and a copy may go when no other lane shows a lower one.
// The ranks of a paused flow hold up only that flow's lanes, which notice its resumption one after another.
// The output's SharedComponent owns it, and lanes of any shard use it through a Participant.
class OrderMerger {
 public:
  // One lane's part in the merge, for that lane's thread only. The merger must outlive it.
  class Participant {
   public:
    Participant(OrderMerger& merger, LaneWaker waker, const SharedFlow* flow = nullptr)
        : merger_(merger), waker_(waker), flow_(flow) {}
    ~Participant() { show(kNever); }

    // Draws the next rank and shows it under the same lock, so that no later rank can slip past it.
    Instant draw_rank(Instant now);
    // Only the lanes of the same flow are shown `lowest_paused_rank`.
    void show(Instant lowest_rank, Instant lowest_paused_rank = kNever);
    // Whether no other lane shows a lower rank. If one does, the waker is called when that may have changed.
    bool is_first(Instant rank);

   private:
    void move_to(Instant rank);

    OrderMerger& merger_;
    const LaneWaker waker_;
    const SharedFlow* const flow_;
    Instant shown_ = kNever;
    Instant shown_to_flow_ = kNever;
    bool waiting_ = false;
  };

 private:
  std::mutex mutex_;
  Instant last_rank_;
  std::set<std::pair<Instant, Participant*>> participants_;
  std::set<std::tuple<const SharedFlow*, Instant, Participant*>> paused_;
};

}  // namespace safegate::shard
