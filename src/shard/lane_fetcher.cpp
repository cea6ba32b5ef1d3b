#include "shard/lane_fetcher.h"

#include <algorithm>

namespace safegate::shard {
namespace {

// A retry that comes from the disk and goes back to it costs about four times as much as a fresh message, so one to 32
// is an eighth of the work.
constexpr size_t kAcceptsPerRetry = 32;
constexpr uint32_t kMinAllowance = 4, kFullAllowance = 512, kEarnedByRecovery = 16;
constexpr Duration kQuietAfter = 50ms, kRenewalWithoutCommits = 10ms;

constexpr uint64_t kLargestFetchBytes = 2 * kMiB, kBytesPerCopyFetched = 16 * kKiB;
// While memory is short, a lane that has nothing to send still gets its copies if they are no larger than this.
constexpr uint64_t kSmallCopyBytes = 128 * kKiB;
// A store reads its fetches in turn, so a healthy lane's would otherwise wait for megabytes of others' retries.
constexpr size_t kMaxLargeFetchesRationed = 2;

bool is_for_large_copy(const engine::Fetch& fetch) {
  return fetch.max_bytes > std::max(kSmallCopyBytes, fetch.max_copies * kBytesPerCopyFetched);
}

}  // namespace

LaneFetcher::LaneFetcher(engine::Store& store, TimerWheel& timers, SendBudget& budget, LaneTable& lanes)
    : store_(store), timers_(timers), budget_(budget), lanes_(lanes), allowance_(kFullAllowance) {}

void LaneFetcher::request(Lane& lane) {
  if (lane.queue.is_fetching()) return;
  // A lane that waited for memory to read ahead may have run dry since.
  const bool may_pass = lane.queue.empty() && lane.queue.next_bytes() <= kSmallCopyBytes;
  if (!lane.fetch_link.is_queued() || may_pass)
    requests_[static_cast<size_t>(lane.window.standing())].fresh.push(lane.fetch_link);
}

void LaneFetcher::fetch_due(Instant now) {
  if (now >= last_renewal_ + kRenewalWithoutCommits) renew_allowance(0, now);
  for (const Standing standing : kStandings) fetch_due(standing, now);
}

void LaneFetcher::fetch_due(Standing standing, Instant now) {
  auto& [fresh, short_of_memory] = requests_[static_cast<size_t>(standing)];
  const bool rationed = standing != Standing::healthy;
  // The last fetches and bytes are kept for healthy lanes.
  const size_t max_fetches = rationed ? engine::Store::kMaxFetches * 3 / 4 : engine::Store::kMaxFetches;
  const uint64_t max_bytes = rationed ? SendBudget::kWaitingBytes * 3 / 2 : SendBudget::kWaitingBytes * 2;
  while (!(fresh.empty() && short_of_memory.empty()) && unanswered_ < max_fetches) {
    const bool is_short =
        budget_.waiting_bytes >= max_bytes || (rationed && unanswered_large_ >= kMaxLargeFetchesRationed);
    if ((is_short && fresh.empty()) || budget_.waiting_bytes >= 2 * max_bytes || (rationed && allowance_ == 0)) {
      if (!wake_.armed()) timers_.set(wake_, now + kRenewalWithoutCommits);
      return;
    }
    Lane& lane = (is_short || short_of_memory.empty() ? fresh : short_of_memory).pop();
    LaneQueue& queue = lane.queue;
    // The room that the lane saw for its attempt may have gone to those before it.
    const bool lacks_room =
        lane.state == LaneState::awaits_fetch && !budget_.allows(lane.window.in_flight, lane.next_charge());
    if (queue.first_stored() == kNever || lacks_room) {
      lanes_.make_ready(lane);
      continue;
    }
    if (is_short && (!queue.empty() || queue.next_bytes() > kSmallCopyBytes)) {
      short_of_memory.push(lane.fetch_link);
      continue;
    }

    const uint32_t useful = is_short ? 1 : lane.has_sought_probe ? queue.fetch_size : 2 * lane.window.size();
    const uint32_t copies = rationed ? std::min({queue.fetch_size, allowance_, useful}) : queue.fetch_size;
    if (rationed) allowance_ -= copies;
    const bool is_tight = budget_.waiting_bytes > SendBudget::kWaitingBytes;
    const uint64_t bytes =
        std::max(queue.next_stored_bytes(),
                 std::min(copies * kBytesPerCopyFetched, is_tight ? SendBudget::kSmallLaneBytes : kLargestFetchBytes));
    ++unanswered_;
    queue.begin_fetch(bytes);
    auto fetch = std::make_unique<engine::Fetch>(
        engine::Fetch{lane.name, lane.output() == nullptr ? kNever : now, copies, bytes});
    unanswered_large_ += is_for_large_copy(*fetch) ? 1 : 0;
    store_.fetch(std::move(fetch));
  }
}

void LaneFetcher::on_fetched(const engine::Fetch& fetch) {
  --unanswered_;
  unanswered_large_ -= is_for_large_copy(fetch) ? 1 : 0;
}

void LaneFetcher::on_committed(size_t accepts, Instant now) {
  if (accepts > 0) last_accept_ = now;
  renew_allowance(accepts, now);
}

void LaneFetcher::on_recovery() { earned_ = std::min(earned_ + kEarnedByRecovery, kFullAllowance); }

void LaneFetcher::renew_allowance(size_t accepts, Instant now) {
  last_renewal_ = now;
  const bool is_quiet = now >= last_accept_ + kQuietAfter;
  allowance_ = is_quiet ? kFullAllowance : std::max<uint32_t>(accepts / kAcceptsPerRetry, kMinAllowance);
  allowance_ = std::max(allowance_, std::exchange(earned_, 0));
}

}  // namespace safegate::shard
