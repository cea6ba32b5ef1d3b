#include "shard/order_merger.h"

#include <algorithm>
#include <utility>

namespace safegate::shard {

Instant OrderMerger::Participant::draw_rank(Instant now) {
  const std::lock_guard lock(merger_.mutex_);
  const Instant rank = merger_.last_rank_ = std::max(merger_.last_rank_ + 1us, now);
  if (rank < shown_) move_to(rank);
  return rank;
}

void OrderMerger::Participant::show(Instant lowest_rank, Instant lowest_paused_rank) {
  // Only this lane's thread writes what it shows.
  if (lowest_rank == shown_ && lowest_paused_rank == shown_to_flow_) return;
  const std::lock_guard lock(merger_.mutex_);
  move_to(lowest_rank);
  merger_.paused_.erase({flow_, shown_to_flow_, this});
  shown_to_flow_ = lowest_paused_rank;
  if (shown_to_flow_ != kNever) merger_.paused_.emplace(flow_, shown_to_flow_, this);
  for (const auto& [rank, participant] : merger_.participants_) {
    if (rank != merger_.participants_.begin()->first) break;
    if (std::exchange(participant->waiting_, false)) participant->waker_.wake();
  }
}

bool OrderMerger::Participant::is_first(Instant rank) {
  const std::lock_guard lock(merger_.mutex_);
  const auto other = std::ranges::find_if(merger_.participants_, [&](const auto& each) { return each.second != this; });
  const auto paused_first = merger_.paused_.lower_bound({flow_, Instant::min(), nullptr});
  const auto paused_end = merger_.paused_.lower_bound({flow_, rank, nullptr});
  waiting_ =
      (other != merger_.participants_.end() && other->first < rank) ||
      std::any_of(paused_first, paused_end, [&](const auto& each) { return std::get<Participant*>(each) != this; });
  return !waiting_;
}

void OrderMerger::Participant::move_to(Instant rank) {
  merger_.participants_.erase({shown_, this});
  shown_ = rank;
  if (rank != kNever) merger_.participants_.emplace(rank, this);
}

}  // namespace safegate::shard
