#include "cluster/unacked_deliveries.h"

namespace safegate::cluster {

UnackedDeliveries::Number UnackedDeliveries::add(UnackedDelivery unacked) {
  ++counts_[unacked.queue];
  count_bytes(unacked, 1);
  all_.emplace_hint(all_.end(), ++last_number_, std::move(unacked));
  return last_number_;
}

UnackedDelivery* UnackedDeliveries::find(Number number) {
  const auto found = all_.find(number);
  return found == all_.end() ? nullptr : &found->second;
}

void UnackedDeliveries::remove(Number number) {
  make_busy(number);
  const auto found = all_.find(number);
  --counts_[found->second.queue];
  count_bytes(found->second, -1);
  all_.erase(found);
}

void UnackedDeliveries::clear() {
  for (auto& [number, unacked] : all_) recall(unacked);
  all_.clear();
  ready_by_lane_.clear();
  offers.clear();
  counts_ = {};
  idle_bytes_ = {};
}

void UnackedDeliveries::count_bytes(const UnackedDelivery& unacked, int sign) {
  if (unacked.state == UnackedDelivery::State::fetched || unacked.queue >= kFirstPartition) return;
  idle_bytes_[kind_of(unacked.queue)] += sign * static_cast<int64_t>(unacked.bytes);
}

void UnackedDeliveries::set_state(UnackedDelivery& unacked, UnackedDelivery::State state) {
  count_bytes(unacked, -1);
  unacked.state = state;
  unacked.is_recalled = false;
  count_bytes(unacked, 1);
}

void UnackedDeliveries::make_ready(Number number) {
  UnackedDelivery& unacked = all_.at(number);
  const Copy& copy = unacked.broker_message.copy;
  set_state(unacked, UnackedDelivery::State::ready);
  ReadySet& ready_set = ready_by_lane_[name_of(engine::LaneName::of(copy))];
  ready_set.emplace(copy.due, number);
  // The scheduler is told only of a lane's first ready copy, and learns of the next with each fetch.
  if (ready_set.begin()->second == number) offers.push_back({engine::LaneName::of(copy), copy.due});
}

void UnackedDeliveries::make_busy(Number number) {
  UnackedDelivery& unacked = all_.at(number);
  if (unacked.state == UnackedDelivery::State::ready) {
    const Copy& copy = unacked.broker_message.copy;
    const auto ready_set = ready_by_lane_.find(name_of(engine::LaneName::of(copy)));
    ready_set->second.erase({copy.due, number});
    if (ready_set->second.empty()) ready_by_lane_.erase(ready_set);
  }
  set_state(unacked, UnackedDelivery::State::busy);
}

void UnackedDeliveries::recall(UnackedDelivery& unacked) {
  if (unacked.state != UnackedDelivery::State::fetched || std::exchange(unacked.is_recalled, true)) return;
  engine::LaneName lane = engine::LaneName::of(unacked.broker_message.copy);
  if (recalls.empty() || recalls.back() != lane) recalls.push_back(std::move(lane));
}

void UnackedDeliveries::fill(engine::Fetch& fetch) {
  const auto found = ready_by_lane_.find(name_of(fetch.lane));
  if (found == ready_by_lane_.end()) return;
  ReadySet& ready_set = found->second;
  for (uint64_t bytes = 0; !ready_set.empty(); ready_set.erase(ready_set.begin())) {
    const auto [due, number] = *ready_set.begin();
    UnackedDelivery& unacked = all_.at(number);
    bytes += unacked.bytes;
    const bool is_wanted = due <= fetch.until && fetch.copies.size() < fetch.max_copies;
    if (!is_wanted || bytes > fetch.max_bytes) {
      fetch.next = due;
      fetch.next_bytes = is_wanted ? unacked.bytes : 0;
      return;
    }
    set_state(unacked, UnackedDelivery::State::fetched);
    Copy& fetched = *fetch.copies.emplace_back(std::make_unique<Copy>(unacked.broker_message.copy));
    fetched.handle = {.sequence = number, .copy_group_size = unacked.broker_message.inherited.copy_group_size};
  }
  ready_by_lane_.erase(found);
}

}  // namespace safegate::cluster
