#include "shard/lane.h"

#include <algorithm>

#include "engine/action_rules.h"

namespace safegate::shard {
namespace {

Instant lowest(const std::multiset<Instant>& ranks) { return ranks.empty() ? kNever : *ranks.begin(); }

}  // namespace

Lane::Lane(engine::LaneName lane_name, SharedLimits& shared_limits, SendBudget& budget, LaneWaker lane_waker,
           Queue& ready, Instant now)
    : name(std::move(lane_name)),
      share(Share::of(name.owner)),
      waker(lane_waker),
      queue(budget),
      limits(name, shared_limits, share, waker, now),
      last_progress(now),
      timer([this, &ready] { ready.push(ready_link); }),
      budget_(budget),
      outages_(shared_limits.outages()) {}

Lane::~Lane() {
  if (window.failing()) outages_.forgotten(name);
}

void Lane::bind(const config::Component* component, engine::Output* output) {
  output_ = output;
  is_ordered_ = output != nullptr && component->ordered;
  has_fallback_ = output != nullptr && !component->on_failure.empty();
  limits.bind(engine::has_receiver(component), is_ordered_);
  if (is_ordered_ && !order) order = std::make_unique<LaneOrder>(limits.component().merger, waker, limits.flow());
}

bool Lane::try_reserve_memory(uint64_t bytes, Instant now) {
  if (is_ordered_ || is_stalled || output_ == nullptr || limits.is_halted()) return false;
  // Fresh copies queue behind a backlog, which might otherwise never be sent. A failing lane's backlog is read slowly
  // on purpose, so it holds nothing up, and an open breaker wants a fresh copy for its probe.
  if (has_backlog(now) && !window.failing() && !limits.needs_probe()) return false;
  // A large copy that could not start would only take the place of others.
  const bool is_large = bytes > SendBudget::kSmallLaneBytes;
  if (is_large && !window.healthy() && !budget_.allows({}, {share.sender, window.standing(), bytes, true}))
    return false;
  const size_t copies = queue.size() + queue.expected();
  const uint64_t own_bytes = queue.bytes() + queue.expected_bytes();
  const bool is_short = window.healthy() && copies < SendBudget::kShortLaneCopies;
  // Copies that are being committed are in memory anyway, and intake has a limit for those. If they counted against a
  // lane that keeps up, a few hundred senders of large messages would have it read each one back from the disk.
  const uint64_t exempt = is_short ? queue.expected_bytes() : 0;
  const uint64_t max_bytes = is_short ? SendBudget::kShortLaneWaitingBytes : SendBudget::kLaneWaitingBytes;
  const bool has_room = own_bytes - exempt < max_bytes && budget_.waiting_bytes - exempt < SendBudget::kWaitingBytes;
  const bool can_start = copies + window.in_flight.count < window.size() && !window.failing() &&
                         own_bytes < SendBudget::kSmallLaneBytes &&
                         budget_.waiting_bytes < 2 * SendBudget::kWaitingBytes;
  // Fetches for lanes that are not healthy stop short of this, so they do not send a small healthy lane to the disk.
  const bool is_light = window.healthy() && own_bytes + bytes < SendBudget::kSmallLaneBytes &&
                        budget_.waiting_bytes < SendBudget::kWaitingBytes * 7 / 4;
  if (!has_room && !can_start && !is_light) return false;
  queue.expect(bytes, 1);
  return true;
}

void Lane::learn_from(const Copy& copy, const engine::Outcome& outcome, Instant now) {
  last_progress = now;
  const Standing before = window.standing();
  const uint32_t copies = window.in_flight.count + static_cast<uint32_t>(queue.size());
  window.learn_from(outcome, copies >= window.size() || queue.stored_from() <= now ? copies + queue.fetch_size : 0);
  if (window.has_failed()) queue.note_failure(copy);
  if (window.standing() == before) return;
  window.failing() ? outages_.failing(name, outcome.detail) : outages_.answering(name);
}

// The reserve is for telling senders and flows apart, so a lane of neither may use all permits.
Demand Lane::demand(bool has_copy) const {
  const uint32_t room = window.size() - std::min(window.size(), window.in_flight.count);
  const auto permits = static_cast<uint32_t>(is_ordered_ ? 1 : std::min<size_t>(room, queue.size()));
  if (name.owner.is_anonymous()) return {Semaphore::Claim::whole, std::max(permits, 1U), has_copy};
  return {window.claim(), std::max(std::min(permits, window.credit()), 1U), has_copy};
}

bool Lane::is_at_rest() const {
  return pins == 0 && queue.empty() && window.in_flight.count == 0 && !queue.is_fetching() && !ready_link.is_queued() &&
         !fetch_link.is_queued();
}

bool Lane::is_next(Instant rank) {
  return rank <= std::min(queue.stored_from(), lowest(order->arriving)) && order->participant.is_first(rank);
}

// A paused flow lets the others pass, since whoever may pause it need have no say over them.
void Lane::publish_lowest_rank() {
  const bool is_paused = limits.watch_flow_pause();
  if (!is_ordered_) return order->participant.show(kNever);
  const Instant in_memory = queue.empty() ? kNever : queue.front().queue_time();
  const Instant to_come = std::min({in_memory, queue.stored_from(), lowest(order->arriving)});
  const Instant leaving = lowest(order->leaving);
  is_paused ? order->participant.show(leaving, to_come) : order->participant.show(std::min(to_come, leaving));
}

}  // namespace safegate::shard
