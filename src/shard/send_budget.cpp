#include "shard/send_budget.h"

#include <algorithm>

namespace safegate::shard {
namespace {

// A lane may hold as much as is free, and a sender this many times as much. Alone, they get half and four fifths.
constexpr uint64_t kSenderFactor = 4;

}  // namespace

SendBudget::SenderLoad SendBudget::load_of(uint64_t sender) const {
  const auto found = senders_.find(sender);
  return found == senders_.end() ? SenderLoad() : found->second;
}

// Sockets cannot be overdrawn, so lanes that are likely to hang leave some for those that answer.
bool SendBudget::has_socket_for(const InFlightLoad& own, const Charge& wanted) const {
  if (in_flight_.count >= (own.count == 0 ? sockets_ : sockets_ - sockets_ / 8)) return false;
  if (wanted.standing == Standing::healthy) return true;
  const uint32_t share = wanted.standing == Standing::failing ? sockets_ / 2 : sockets_ * 3 / 4;
  const uint32_t free = share - std::min(share, unhealthy_);
  return own.count < free && load_of(wanted.sender).unhealthy < kSenderFactor * free;
}

bool SendBudget::allows(const InFlightLoad& own, const Charge& wanted) const {
  if (!has_socket_for(own, wanted)) return false;
  const bool is_healthy = wanted.standing == Standing::healthy;
  const bool is_small = own.bytes + wanted.bytes <= kSmallLaneBytes;
  if (own.count == 0 ? is_healthy || is_small : is_healthy && is_small) return in_flight_.bytes < 2 * kInFlightBytes;
  const uint64_t taken = in_flight_.bytes + (wanted.is_stored ? waiting_bytes : 0);
  const uint64_t free = kInFlightBytes - std::min(kInFlightBytes, taken);
  return own.bytes < free && load_of(wanted.sender).bytes < kSenderFactor * free;
}

void SendBudget::count(InFlightLoad& own, const Charge& charge, int change) {
  const int unhealthy = charge.standing == Standing::healthy ? 0 : change;
  const int64_t bytes = change * static_cast<int64_t>(charge.bytes);
  for (InFlightLoad* load : {&own, &in_flight_}) {
    load->count += change;
    load->bytes += bytes;
  }
  unhealthy_ += unhealthy;
  SenderLoad& sender = senders_[charge.sender];
  sender.unhealthy += unhealthy;
  sender.bytes += bytes;
}

}  // namespace safegate::shard
