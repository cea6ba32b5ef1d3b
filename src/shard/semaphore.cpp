#include "shard/semaphore.h"

#include <algorithm>

namespace safegate::shard {

bool Semaphore::Permit::try_acquire(Claim claim, uint32_t wanted) {
  // Permits that were granted before the limit fell go back.
  if (granted_ > 0 && semaphore_.inside_ > semaphore_.limit_) withdraw(0);
  const bool was_waiting = is_waiting_;
  if (granted_ > 0) return true;
  const bool is_whole = claim == Claim::whole;
  if (!was_waiting && (is_whole ? semaphore_.waiting_for_reserve_ : semaphore_.waiting_) == 0 &&
      semaphore_.try_enter(is_whole)) {
    granted_.store(1, std::memory_order_relaxed);
    return true;
  }

  const std::lock_guard lock(semaphore_.mutex_);
  if (granted_ > 0) return true;
  if (is_waiting_.exchange(true)) semaphore_.count_waiter(*this, -1);
  wanted_ = wanted;
  semaphore_.enqueue(*this, claim);
  semaphore_.admit_waiting();
  return granted_ > 0;
}

void Semaphore::Permit::withdraw(uint32_t kept) {
  const std::lock_guard lock(semaphore_.mutex_);
  if (is_waiting_.exchange(false)) {
    link_.leave();
    semaphore_.count_waiter(*this, -1);
  }
  semaphore_.inside_ -= granted_ - std::min(kept, granted_.load());
  granted_ = std::min(kept, granted_.load());
  semaphore_.admit_waiting();
}

void Semaphore::set_limit(uint32_t limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit == 0 ? UINT32_MAX : limit;
  admit_waiting();
}

void Semaphore::release() {
  --inside_;
  if (waiting_ == 0) return;
  const std::lock_guard lock(mutex_);
  admit_waiting();
}

bool Semaphore::try_enter(bool with_reserve) {
  const uint32_t limit = limit_.load(std::memory_order_relaxed);
  for (uint32_t inside = inside_; inside < (with_reserve ? limit : limit - limit / 8);) {
    if (inside_.compare_exchange_weak(inside, inside + 1)) return true;
  }
  return false;
}

void Semaphore::enqueue(Permit& permit, Claim claim) {
  if (!waiters_) waiters_ = std::make_unique<Waiters>();
  permit.claim_ = claim;
  (claim == Claim::none ? waiters_->others : waiters_->claiming).push(permit.link_);
  count_waiter(permit, 1);
}

void Semaphore::count_waiter(const Permit& permit, int change) {
  waiting_ += change;
  if (permit.claim_ == Claim::whole) waiting_for_reserve_ += change;
}

void Semaphore::admit_waiting() {
  while (waiting_ > 0 && try_enter(waiting_for_reserve_ > 0)) {
    Waiters& all = *waiters_;
    all.is_turn_of_others =
        waiting_for_reserve_ == 0 && !all.others.empty() && (all.claiming.empty() || !all.is_turn_of_others);
    Permit& permit = (all.is_turn_of_others ? all.others : all.claiming).pop();
    count_waiter(permit, -1);
    const LaneWaker waker = permit.waker_;
    const bool is_first = permit.granted_++ == 0;
    if (--permit.wanted_ > 0) {
      enqueue(permit, std::max(permit.claim_, Claim::contended));
    } else {
      permit.is_waiting_ = false;
    }
    if (is_first) waker.wake();
  }
}

}  // namespace safegate::shard
