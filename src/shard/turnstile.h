#pragma once

#include <mutex>
#include <set>

#include "base/time.h"
#include "shard/pager.h"

namespace safegate::shard {

// Merges the lanes of one ordered output, in every store, into one order. Copies get rising ranks as they arrive. Each
// lane shows the lowest rank that it has not finished on disk, and a copy may go when no other lane shows a lower one.
class Turnstile {
 public:
  // One lane's. The turnstile and the pager must outlive it.
  class Seat {
   public:
    Seat(Turnstile& turnstile, Pager& pager) : turnstile_(turnstile), pager_(pager) {}
    ~Seat() { show(kNever); }

    // Shows the rank in the same breath, so that no later one can slip past it.
    Instant draw_rank(Instant now);
    void show(Instant lowest_rank);
    // If not, the lane is paged when that may have changed.
    bool is_first(Instant rank);

   private:
    void move_to(Instant rank);

    Turnstile& turnstile_;
    Pager& pager_;
    Instant shown_ = kNever;
    bool waiting_ = false;
  };

 private:
  std::mutex mutex_;
  Instant last_rank_;
  std::set<std::pair<Instant, Seat*>> seats_;
};

}  // namespace safegate::shard
