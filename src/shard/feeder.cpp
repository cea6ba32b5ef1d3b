#include "shard/feeder.h"

#include <algorithm>

namespace safegate::shard {
namespace {

// A retry that comes from the disk and goes back to it costs about four times as much as a fresh message, so one to 32
// is an eighth of the work.
constexpr size_t kAcceptsPerRetry = 32;
constexpr uint32_t kLeastAllowance = 4, kFullAllowance = 512, kEarnedByRecovery = 16;
constexpr Duration kQuietAfter = 50ms, kRenewalWithoutCommits = 10ms;

constexpr uint32_t kLargestTake = 1024;
constexpr uint64_t kLargestTakeBytes = 2 * kMiB, kBytesPerCopyTaken = 16 * kKiB;

}  // namespace

Feeder::Feeder(engine::Store& store, TimerWheel& timers, Budget& budget)
    : store_(store), timers_(timers), budget_(budget), allowance_(kFullAllowance) {}

void Feeder::request(Lane& lane) { lines_[static_cast<size_t>(lane.standing())].push(lane); }

void Feeder::feed(Instant now, const std::function<void(Lane&)>& release) {
  if (now >= last_renewal_ + kRenewalWithoutCommits) renew_allowance(0, now);
  for (const Standing standing : kStandings) {
    Line& line = lines_[static_cast<size_t>(standing)];
    const bool rationed = standing != Standing::healthy;
    // The last takes and bytes are kept for healthy lanes.
    const size_t most_takes = rationed ? engine::Store::kMaxTakes * 3 / 4 : engine::Store::kMaxTakes;
    const uint64_t most_bytes = rationed ? Budget::kWaitingBytes * 3 / 2 : Budget::kWaitingBytes * 2;
    while (!line.empty() && unanswered_ < most_takes) {
      if (budget_.waiting_bytes >= most_bytes || (rationed && allowance_ == 0)) {
        if (!wake_.armed()) timers_.set(wake_, now + kRenewalWithoutCommits);
        break;
      }
      Lane& lane = line.pop();
      if (lane.taking || lane.stored_first == kNever) {
        release(lane);
        continue;
      }
      const uint32_t copies = rationed ? std::min(lane.take_size, allowance_) : lane.take_size;
      if (rationed) allowance_ -= copies;
      const bool is_tight = budget_.waiting_bytes > Budget::kWaitingBytes;
      take(lane, copies, std::min(copies * kBytesPerCopyTaken, is_tight ? Budget::kSmallLaneBytes : kLargestTakeBytes),
           now);
    }
  }
}

void Feeder::take(Lane& lane, uint32_t copies, uint64_t bytes, Instant now) {
  ++unanswered_;
  lane.taking = true;
  lane.taking_from = std::exchange(lane.stored_first, kNever);
  lane.taking_bytes = bytes;
  budget_.waiting_bytes += bytes;
  const Instant until = lane.output == nullptr ? kNever : now;
  store_.take(std::make_unique<engine::Take>(engine::Take{lane.name, until, copies, bytes}));
}

void Feeder::on_taken(Lane& lane, const engine::Take& take) {
  --unanswered_;
  budget_.waiting_bytes -= lane.taking_bytes;
  lane.taking = false;
  lane.taking_from = kNever;
  lane.stored_first = std::min(lane.stored_first, take.next);
  if (take.next <= take.until) lane.take_size = std::min(lane.take_size * 2, kLargestTake);
}

void Feeder::on_committed(size_t accepts, Instant now) {
  if (accepts > 0) last_accept_ = now;
  renew_allowance(accepts, now);
}

void Feeder::on_recovery() { earned_ = std::min(earned_ + kEarnedByRecovery, kFullAllowance); }

void Feeder::renew_allowance(size_t accepts, Instant now) {
  last_renewal_ = now;
  const bool is_quiet = now >= last_accept_ + kQuietAfter;
  allowance_ = is_quiet ? kFullAllowance : std::max<uint32_t>(accepts / kAcceptsPerRetry, kLeastAllowance);
  allowance_ = std::max(allowance_, std::exchange(earned_, 0));
}

}  // namespace safegate::shard
