#include "shard/turnstile.h"

#include <algorithm>
#include <utility>

namespace safegate::shard {

Instant Turnstile::Seat::draw_rank(Instant now) {
  const std::lock_guard lock(turnstile_.mutex_);
  const Instant rank = turnstile_.last_rank_ = std::max(turnstile_.last_rank_ + 1us, now);
  if (rank < shown_) move_to(rank);
  return rank;
}

void Turnstile::Seat::show(Instant lowest_rank) {
  // Only this lane's thread writes what it shows.
  if (lowest_rank == shown_) return;
  const std::lock_guard lock(turnstile_.mutex_);
  move_to(lowest_rank);
  for (const auto& [rank, seat] : turnstile_.seats_) {
    if (rank != turnstile_.seats_.begin()->first) break;
    if (std::exchange(seat->waiting_, false)) seat->pager_.page();
  }
}

bool Turnstile::Seat::is_first(Instant rank) {
  const std::lock_guard lock(turnstile_.mutex_);
  const auto other = std::ranges::find_if(turnstile_.seats_, [&](const auto& each) { return each.second != this; });
  waiting_ = other != turnstile_.seats_.end() && other->first < rank;
  return !waiting_;
}

void Turnstile::Seat::move_to(Instant rank) {
  turnstile_.seats_.erase({shown_, this});
  shown_ = rank;
  if (rank != kNever) turnstile_.seats_.emplace(rank, this);
}

}  // namespace safegate::shard
