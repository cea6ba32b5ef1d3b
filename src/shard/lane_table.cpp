#include "shard/lane_table.h"

#include <algorithm>

namespace safegate::shard {
namespace {

// An idle lane that has made attempts is kept for this long, to preserve its window. One that has failed is kept until
// its retry, to preserve its count of failures. Only so many of each kind are kept.
constexpr Duration kLingerFor = 5s;
constexpr size_t kMaxLanesLingering = 12'000;
// A lane that is due this soon is not worth parking.
constexpr Duration kShortestParking = 100ms;
constexpr Duration kParkingRetry = 1s;
constexpr size_t kMaxLanesUnserved = 2048;
constexpr Duration kBusySenderRetry = 10ms;

}  // namespace

LaneTable::LaneTable(Dependencies deps, std::shared_ptr<const OpenOutputs> routes)
    : deps_(deps), routes_(std::move(routes)), first_parked_(deps.store.is_on_disk() ? Instant() : kNever) {}

void LaneTable::configure(std::shared_ptr<const OpenOutputs> routes) {
  routes_ = std::move(routes);
  for_each([this](Lane& lane) { bind(lane); });
  // A parked lane's output may have gone, or become ordered.
  if (deps_.store.is_on_disk()) first_parked_ = {};
}

void LaneTable::bind(Lane& lane) const {
  const auto output = routes_->outputs.find(lane.name.component);
  lane.bind(routes_->graph->find(lane.name.component),
            output == routes_->outputs.end() ? nullptr : output->second.get());
}

Lane& LaneTable::named(const engine::LaneKey& name, Instant now) {
  if (latest_ != nullptr && engine::LaneKey(latest_->name) == name) return *latest_;
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *(latest_ = found->second);

  if (free_numbers_.empty()) {
    free_numbers_.push_back(static_cast<uint32_t>(by_number_.size()));
    by_number_.emplace_back();
  }
  const uint32_t number = free_numbers_.back();
  free_numbers_.pop_back();
  using std::string;
  by_number_[number] = std::make_unique<Lane>(
      engine::LaneName{string(name.component), string(name.destination), {string(name.sender), string(name.flow)}},
      deps_.shared_limits, deps_.budget, LaneWaker{&deps_.waker, number}, ready_, now);
  latest_ = by_number_[number].get();
  by_name_.emplace(latest_->name, latest_);
  bind(*latest_);
  return *latest_;
}

void LaneTable::expect_stored(const engine::WaitingLane& waiting, Instant now) {
  Lane& lane = named(waiting.name, now);
  lane.queue.expect_stored(waiting.first);
  lane.limits.learn_from(waiting.flow_limits);
  if (lane.order) lane.publish_lowest_rank();
  make_ready(lane);
}

void LaneTable::take_woken() {
  for (const auto& [flow, limits] : deps_.waker.take_changed_flows()) deps_.batcher.keep_limits_now(flow, limits);
  deps_.waker.take(woken_);
  for (const uint32_t number : woken_) {
    if (by_number_[number]) make_ready(*by_number_[number]);
  }
}

std::optional<Instant> LaneTable::park_if_due(Lane& lane, Instant now) {
  const Instant first = lane.queue.first_stored();
  const bool waits_for_retry = first != kNever && lane.window.has_failed();
  const Instant kept_until = waits_for_retry ? kNever : lane.last_progress + kLingerFor;
  size_t& lingering = waits_for_retry ? lingering_failed_ : lingering_;
  if (lane.window.has_started() && now < kept_until && lingering < kMaxLanesLingering) {
    ++*(lane.lingers_in = &lingering);
    return kept_until;
  }
  // An ordered lane stays, since others must know its rank.
  if (first != kNever && (!deps_.store.is_on_disk() || lane.is_ordered() || first < now + kShortestParking))
    return kNever;
  // While the disk is full, one lane at a time finds out whether it still is.
  if (deps_.batcher.cannot_write() && !deps_.batcher.idle()) return now + kParkingRetry;

  if (deps_.store.is_on_disk()) deps_.batcher.park({lane.name, first}, now);
  latest_ = nullptr;
  by_name_.erase(lane.name);
  free_numbers_.push_back(lane.waker.lane);
  by_number_[free_numbers_.back()].reset();
  return std::nullopt;
}

void LaneTable::on_committed(engine::WriteBatch& batch, Instant now) {
  for (const engine::WaitingLane& woken : std::exchange(batch.woken, {})) expect_stored(woken, now);
  if (batch.written) {
    first_parked_ = std::min(first_parked_, std::exchange(batch.first_parked, kNever));
  } else {
    for (const engine::WaitingLane& lane : batch.parked) expect_stored(lane, now);
  }
}

void LaneTable::wake_parked(const Lane::Queue& unserved, Instant now) {
  if (is_waking_ || first_parked_ == kNever) return;
  if (first_parked_ > now) return deps_.timers.set(wakeup_due_, first_parked_);
  auto wakeup = std::make_unique<engine::Wakeup>(engine::Wakeup{.until = now});
  for (const auto& [name, output] : routes_->outputs) {
    if (!routes_->graph->find(name)->ordered) wakeup->outputs.push_back(name);
  }
  std::ranges::sort(wakeup->outputs);
  const auto note_if_busy = [&](const std::string& sender) {
    const uint64_t hash = Share::of({sender}).sender;
    if (unserved.size_of(hash) + ready_.size_of(hash) > kMaxLanesUnserved) wakeup->busy_senders.push_back(sender);
  };
  note_if_busy("");
  for (const auto& [name, sender] : routes_->graph->senders) note_if_busy(name);
  is_waking_ = true;
  first_parked_ = wakeup->busy_senders.empty() ? kNever : now + kBusySenderRetry;
  deps_.store.wake(std::move(wakeup));
}

void LaneTable::on_woken(const engine::Wakeup& wakeup, Instant now) {
  is_waking_ = false;
  first_parked_ = std::min(first_parked_, wakeup.next);
  for (const engine::WaitingLane& lane : wakeup.lanes) expect_stored(lane, now);
}

}  // namespace safegate::shard
