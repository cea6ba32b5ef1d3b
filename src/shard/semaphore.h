#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "shard/fair_queue.h"
#include "shard/waker.h"

namespace safegate::shard {

// A limit on concurrent attempts, for the whole process. While nobody waits, it is one atomic counter. Once lanes wait,
// freed permits go round them fairly; otherwise the shard that freed one would always take it again. The last eighth of
// the permits is a reserve, so that a flow whose attempts hang leaves some to others. A shared record owns it, and any
// thread may call.
class Semaphore {
 public:
  // What a lane may do about the reserve.
  enum class Claim : uint8_t {
    whole,      // It may take from it.
    contended,  // It takes its turn while such lanes wait, since they would use it up anyway.
    none,
  };

  // One lane's request for permits, for that lane's thread only. The semaphore must outlive it.
  class Permit {
   public:
    Permit(Semaphore& semaphore, Share share, LaneWaker waker)
        : semaphore_(semaphore), waker_(waker), link_(*this, share) {}
    ~Permit() { give_up(); }

    // Returns whether a permit is granted. If not, the lane is queued, and its waker is called once one is. It stays
    // queued until it has `wanted`, or else a lane would get only one of the many that are freed together.
    bool try_acquire(Claim claim = Claim::whole, uint32_t wanted = 1);
    bool is_requested() const { return is_waiting_ || granted_ > 0; }
    // Hands a permit to an attempt, which must release() the semaphore.
    void use() { --granted_; }
    // Leaves the queue, and returns all permits but `kept`.
    void give_up(uint32_t kept = 0) {
      if (is_waiting_ || granted_ > kept) withdraw(kept);
    }

   private:
    friend class Semaphore;

    void withdraw(uint32_t kept);

    Semaphore& semaphore_;
    const LaneWaker waker_;
    // A grant raises `granted_` before it clears `is_waiting_`, and touches the permit no more after that.
    std::atomic<uint32_t> granted_{0};
    std::atomic<bool> is_waiting_{false};
    // The semaphore's mutex guards the rest.
    Claim claim_ = Claim::whole;
    uint32_t wanted_ = 0;
    FairQueue<Permit>::Link link_;
  };

  // Zero means no limit.
  explicit Semaphore(uint32_t limit = 0) : limit_(limit == 0 ? UINT32_MAX : limit) {}

  void set_limit(uint32_t limit);
  void release();

 private:
  // Most semaphores never have a waiter, and there may be very many.
  struct Waiters {
    FairQueue<Permit> claiming;
    FairQueue<Permit> others;
    bool is_turn_of_others = false;
  };

  bool try_enter(bool with_reserve);
  void enqueue(Permit& permit, Claim claim);
  void count_waiter(const Permit& permit, int change);
  void admit_waiting();

  std::atomic<uint32_t> limit_;
  // release() lowers `inside_` and then reads `waiting_`; a waiter raises `waiting_` and then reads `inside_`. Both are
  // sequentially consistent, so at least one of the two sees the other.
  std::atomic<uint32_t> inside_{0};
  std::atomic<uint32_t> waiting_{0};
  std::atomic<uint32_t> waiting_for_reserve_{0};
  std::mutex mutex_;
  std::unique_ptr<Waiters> waiters_;
};

}  // namespace safegate::shard
