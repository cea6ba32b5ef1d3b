#include "cluster/work/held_messages.h"

namespace safegate::cluster {
namespace {

constexpr size_t kPeriodsOfASlowLane = 4;
constexpr Duration kSlowFor = 2s;
constexpr uint64_t kBytesPerReadyCopy = 512;

}  // namespace

HeldMessage* ReadyCopies::running(uint64_t number) {
  const auto found = messages_.find(number);
  return found != messages_.end() && found->second.state == HeldMessage::State::running ? &found->second : nullptr;
}

void ReadyCopies::add(uint64_t number, const Copy& copy, Instant now) {
  auto found = lanes_.find(copy);
  if (found == lanes_.end()) {
    auto lane = std::make_unique<Lane>(Lane{engine::LaneName::of(copy)});
    const engine::LaneKey key(lane->name);
    found = lanes_.emplace(key, std::move(lane)).first;
  }
  Lane& lane = *found->second;
  // The scheduler is told only of a lane's first copy, and learns of the next with each fetch.
  if (lane.ready.empty()) news_.push_back({lane.name, now});
  lane.ready.push_back({number, copy.identity.key, now});
  ++size_;
}

void ReadyCopies::fill(engine::Fetch& fetch) {
  const auto found = lanes_.find(fetch.lane);
  if (found == lanes_.end()) return;
  std::deque<Ready>& ready = found->second->ready;
  for (uint64_t bytes = 0; !ready.empty(); ready.pop_front(), --size_) {
    const auto [number, key, since] = ready.front();
    HeldMessage* held = running(number);
    if (held == nullptr) continue;
    const Copy& copy = held->message.copies[key];
    const uint64_t size = copy.content->size() + kBytesPerReadyCopy;
    if (fetch.copies.size() >= fetch.max_copies || (bytes += size) > fetch.max_bytes) {
      fetch.next = since;
      fetch.next_bytes = fetch.copies.size() < fetch.max_copies ? size : 0;
      return;
    }
    held->is_fetched[key] = true;
    ++held->fetched;
    fetch.copies.emplace_back(std::make_unique<Copy>(copy))->handle = {
        .sequence = number, .copy_group_size = static_cast<uint32_t>(held->message.copies.size())};
  }
}

void ReadyCopies::note_outcome(const Copy& copy) {
  if (const auto found = lanes_.find(copy); found != lanes_.end()) ++found->second->outcomes;
}

void ReadyCopies::drop_departed(Lane& lane) {
  size_ -= std::erase_if(lane.ready, [this](const Ready& each) { return running(each.number) == nullptr; });
}

std::vector<uint64_t> ReadyCopies::review(Instant period_began, Instant now, bool is_crowded) {
  std::vector<uint64_t> numbers;
  std::erase_if(lanes_, [&](const auto& each) {
    Lane& lane = *each.second;
    const size_t outcomes = std::exchange(lane.outcomes, 0);
    if (!lane.ready.empty() && lane.ready.front().since < period_began) {
      drop_departed(lane);
      if (is_crowded && lane.ready.size() > kPeriodsOfASlowLane * outcomes) {
        for (const Ready& ready : lane.ready) numbers.push_back(ready.number);
        size_ -= std::exchange(lane.ready, {}).size();
        lane.slow_until = now + kSlowFor;
      }
    }
    return lane.ready.empty() && outcomes == 0 && now >= lane.slow_until;
  });
  return numbers;
}

bool ReadyCopies::is_slow(const Copy& copy, Instant now) const {
  const auto found = lanes_.find(copy);
  return found != lanes_.end() && now < found->second->slow_until;
}

}  // namespace safegate::cluster
