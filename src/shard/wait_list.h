#pragma once

#include <atomic>
#include <mutex>

#include "base/timer_wheel.h"
#include "shard/waker.h"

namespace safegate::shard {

// The lanes, of any shard, that wait for one thing to change, such as a pause or a breaker. That thing's record owns
// it, and any thread may call.
class WaitList {
 public:
  // One lane's place in at most one list, for that lane's thread only. The list must outlive it.
  class Entry : private TimerLink {
   public:
    explicit Entry(LaneWaker waker) : waker_(waker) {}
    ~Entry() { leave(); }

    // Returns false if the entry was in the list already. Otherwise the change may have come just before, so the caller
    // must look again.
    bool join(WaitList& list) {
      if (list_ != &list) leave();
      if (is_waiting_) return false;
      const std::lock_guard lock(list.mutex_);
      list_ = &list;
      list.entries_.append(*this);
      is_waiting_ = true;
      return true;
    }

    void leave() {
      if (!is_waiting_) return;
      const std::lock_guard lock(list_->mutex_);
      unlink();
      is_waiting_ = false;
    }

   private:
    friend class WaitList;

    const LaneWaker waker_;
    WaitList* list_ = nullptr;
    std::atomic<bool> is_waiting_{false};
  };

  // Call this after the change.
  void wake_all() {
    const std::lock_guard lock(mutex_);
    while (entries_.linked()) {
      auto& entry = static_cast<Entry&>(*entries_.next);
      entry.unlink();
      // Once the entry is not waiting, its lane may be destroyed at any moment.
      const LaneWaker waker = entry.waker_;
      entry.is_waiting_ = false;
      waker.wake();
    }
  }

 private:
  std::mutex mutex_;
  TimerLink entries_;
};

}  // namespace safegate::shard
