// How much a node lets the broker send it, and what it does with copies whose lanes do not keep up.
#include <algorithm>

#include "cluster/broker_store.h"

namespace safegate::cluster {
namespace {

constexpr Duration kRoomPeriod = 100ms;
// How long a copy may wait for its lane while others want its place. The last two set the pace at which a backlog goes
// round its overflow queue.
constexpr Duration kCrowdedHold = 1s, kOverflowQueueHold = 2s, kHeavyOverflowQueueHold = 10s;
// A lane that has sent something this recently is slow, and not stuck.
constexpr Duration kMovingWithin = 10s;
// Streams that have sent nothing for this long have been read to their ends.
constexpr Duration kStreamsAtRest = 1s;

uint64_t max_idle_bytes(QueueId queue) { return is_overflow_queue(queue) ? 16 * kMiB : 64 * kMiB; }

}  // namespace

// The broker counts a window in messages, whatever their size. So one that is too wide for what comes is closed, and
// the rest of it is sent back, where it can be counted and another node can have it.
bool BrokerStore::has_room_for(const BrokerDelivery& delivery) {
  if (delivery.queue >= kFirstPartition) return true;
  uint64_t& usual = usual_bytes_[delivery.queue];
  usual = (3 * usual + delivery.bytes.size() + kKiB) / 4;
  BrokerSession& session = client_.session();
  const uint64_t maximum = max_idle_bytes(delivery.queue);
  if (unacked_.idle_bytes(delivery.queue) <= maximum &&
      session.publisher.unconfirmed_bytes() <= max_idle_bytes(kWork)) {
    return true;
  }
  session.work.stop_reading(delivery.queue);
  session.work.send_back(delivery.queue, delivery.tag);
  return false;
}

void BrokerStore::widen_windows() {
  BrokerSession& session = client_.session();
  if (!is_reading_ || session.publisher.unconfirmed_bytes() > max_idle_bytes(kWork) / 2) return;
  for (QueueId queue = 0; queue < kFirstPartition; ++queue) {
    const uint64_t maximum = max_idle_bytes(queue), idle = unacked_.idle_bytes(queue);
    if (idle > maximum / 2 || unacked_.held_of(queue) >= widest_window(queue)) continue;
    const auto fitting = std::clamp<uint64_t>((maximum - idle) / usual_bytes_[queue], 1, widest_window(queue));
    const uint16_t window = session.work.window(queue);
    if (window == widest_window(queue)) continue;
    if (fitting > 2U * window || session.work.is_spent(queue)) session.work.read(queue, fitting);
  }
}

bool BrokerStore::is_in_the_way(const UnackedDelivery& unacked) const {
  const Duration held = deps_.loop.now() - unacked.since;
  const QueueId queue = unacked.queue;
  if (held >= kLongestHold || is_partition(queue)) return held >= kLongestHold;
  const bool is_heavy = unacked_.idle_bytes(queue) > max_idle_bytes(queue) / 2;
  if (!is_overflow_queue(queue)) return is_heavy || unacked_.held_of(queue) >= widest_window(queue) / 4U;
  return is_heavy ? held >= kHeavyOverflowQueueHold
                  : held >= kOverflowQueueHold && unacked_.held_of(queue) >= widest_window(queue);
}

// Copies whose lanes do not keep up would fill the windows that all lanes share, so they go to an overflow queue.
void BrokerStore::make_room() {
  const Instant time = deps_.loop.now();
  deps_.loop.timers().set(making_room_, time + kRoomPeriod);
  // A blocked broker takes no mark record, and may need the queues to be drained before it takes anything.
  const bool is_blocked = client_.session().publisher.is_blocked();
  if (is_blocked && replicated_state_.streams().has_been_silent_since(time - kStreamsAtRest)) start_reading();
  widen_windows();
  end_waits();
  publish_refused();
  if (is_blocked || is_winding_down_) return;

  std::erase_if(last_sent_, [&](const auto& lane) { return lane.second < time - kMovingWithin; });
  std::vector<Number> in_the_way;
  for (const auto& [number, unacked] : unacked_.all()) {
    if (time - unacked.since < kCrowdedHold) break;
    if (unacked.state != UnackedDelivery::State::busy && is_in_the_way(unacked)) in_the_way.push_back(number);
  }
  for (const Number number : in_the_way) {
    UnackedDelivery& unacked = *unacked_.find(number);
    unacked_.recall(unacked);
    if (unacked.state != UnackedDelivery::State::ready) continue;
    unacked_.make_busy(number);
    if (is_partition(unacked.queue)) {
      ++mutations_under_way_;
      keep_first(number);
    } else {
      const Copy& copy = unacked.broker_message.copy;
      move_to(number, overflow_queue_for(copy, last_sent_.contains(engine::LaneName::of(copy))));
    }
  }
}

}  // namespace safegate::cluster
