#include "shard/lane_queue.h"

#include <utility>

#include "base/prefetch.h"
#include "base/text.h"

#include "engine/answers.h"

namespace safegate::shard {
namespace {

constexpr uint32_t kLargestFetch = 1024;

size_t target_hash(const Copy& copy) { return copy.content->delivery ? TextHash()(copy.content->delivery->target) : 0; }

}  // namespace

bool is_superseded(const Copy& copy, const OperatorVersions& versions) {
  const auto newer = versions.find(copy.handle.sequence);
  // Versions wrap around.
  return newer != versions.end() && static_cast<int16_t>(newer->second - copy.handle.version) > 0;
}

void LaneQueue::count(uint64_t bytes, int change) {
  bytes_ += change * static_cast<int64_t>(bytes);
  budget_.waiting_bytes += change * static_cast<int64_t>(bytes);
}

void LaneQueue::push(std::unique_ptr<Copy> copy, bool by_rank) {
  count(footprint(*copy), 1);
  auto place = copies_.end();
  if (by_rank) {
    place =
        std::ranges::upper_bound(copies_, copy->queue_time(), {}, [](const auto& each) { return each->queue_time(); });
  }
  copies_.insert(place, std::move(copy));
}

void LaneQueue::push_front(std::unique_ptr<Copy> copy) {
  count(footprint(*copy), 1);
  copies_.push_front(std::move(copy));
}

std::unique_ptr<Copy> LaneQueue::pop() {
  std::unique_ptr<Copy> copy = copies_.pop_front();
  stored_bytes_ = footprint(*copy);
  count(stored_bytes_, -1);
  if (size() > 2) prefetch(copies_[2].get());
  if (size() > 1) prefetch(copies_[1]->content.get());
  if (!empty()) front().content->prefetch_members();
  return copy;
}

void LaneQueue::supersede(const std::shared_ptr<const OperatorVersions>& versions) {
  if (is_fetching()) superseded_while_fetching_.push_back(versions);
  drop_superseded(*versions);
}

void LaneQueue::drop_superseded(const OperatorVersions& versions) {
  erase_if([&](const Copy& copy) { return is_superseded(copy, versions); });
}

void LaneQueue::erase_if(const std::function<bool(const Copy&)>& goes) {
  copies_.erase_if([&](const std::unique_ptr<Copy>& copy) {
    if (!goes(*copy)) return false;
    count(footprint(*copy), -1);
    return true;
  });
}

bool LaneQueue::has_untried() const {
  for (size_t i = size(); i-- > 0;) {
    if (copies_[i]->attempts == 0) return true;
  }
  return false;
}

void LaneQueue::choose_probe(Instant now) {
  auto best = copies_.begin();
  int best_merit = 0;
  for (auto each = copies_.begin(); each != copies_.end(); ++each) {
    const Copy& copy = **each;
    if (copy.attempts > 0 || now > engine::last_start_of(copy)) continue;
    const int merit = target_hash(copy) == failed_target_ ? 1 : 2;
    if (merit > best_merit || (merit == 2 && best_merit == 2)) best = each;
    best_merit = std::max(best_merit, merit);
  }
  std::rotate(copies_.begin(), best, best + 1);
}

void LaneQueue::note_failure(const Copy& copy) { failed_target_ = target_hash(copy); }

void LaneQueue::expect(uint64_t bytes, int change) {
  expected_ += change;
  expected_bytes_ += change * static_cast<int64_t>(bytes);
  budget_.waiting_bytes += change * static_cast<int64_t>(bytes);
}

void LaneQueue::begin_fetch(uint64_t bytes) {
  fetching_from_ = std::exchange(first_stored_, kNever);
  fetching_bytes_ = bytes;
  budget_.waiting_bytes += bytes;
}

void LaneQueue::end_fetch(const engine::Fetch& fetch) {
  for (const auto& versions : std::exchange(superseded_while_fetching_, {})) drop_superseded(*versions);
  budget_.waiting_bytes -= std::exchange(fetching_bytes_, 0);
  fetching_from_ = kNever;
  expect_stored(fetch.next);
  if (fetch.next_bytes != 0) stored_bytes_ = fetch.next_bytes;
  if (fetch.next <= fetch.until && !fetch.copies.empty()) fetch_size = std::min(fetch_size * 2, kLargestFetch);
}

}  // namespace safegate::shard
