#include "shard/gate.h"

namespace safegate::shard {

bool Gate::Pass::obtain() {
  if (const State state = state_.load(std::memory_order_acquire); state != State::none) return state == State::placed;
  if (gate_.waiting_ == 0 && gate_.try_enter()) {
    state_.store(State::placed, std::memory_order_relaxed);
    return true;
  }
  const std::lock_guard lock(gate_.mutex_);
  state_ = State::waiting;
  place_in_line_ = gate_.line_.insert(gate_.line_.end(), this);
  ++gate_.waiting_;
  gate_.admit_waiting();
  return state_ == State::placed;
}

void Gate::Pass::give_up() {
  if (state_.load(std::memory_order_acquire) == State::none) return;
  const std::lock_guard lock(gate_.mutex_);
  if (state_.exchange(State::none) == State::waiting) {
    gate_.line_.erase(place_in_line_);
    --gate_.waiting_;
  } else {
    --gate_.inside_;
    gate_.admit_waiting();
  }
}

void Gate::set_limit(uint32_t limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit == 0 ? UINT32_MAX : limit;
  admit_waiting();
}

void Gate::leave() {
  --inside_;
  if (waiting_ == 0) return;
  const std::lock_guard lock(mutex_);
  admit_waiting();
}

bool Gate::try_enter() {
  for (uint32_t inside = inside_; inside < limit_.load(std::memory_order_relaxed);) {
    if (inside_.compare_exchange_weak(inside, inside + 1)) return true;
  }
  return false;
}

void Gate::admit_waiting() {
  while (!line_.empty() && try_enter()) {
    Pass& pass = *line_.front();
    line_.pop_front();
    --waiting_;
    // Once it has its place, its lane may use it and be destroyed at any moment.
    Pager& pager = pass.pager_;
    pass.state_.store(Pass::State::placed, std::memory_order_release);
    pager.page();
  }
}

}  // namespace safegate::shard
