#include "http/buffer_budget.h"

#include <algorithm>

namespace safegate::http {

uint64_t BufferBudget::allowance(Charge& charge, uint64_t still_to_come) {
  const uint64_t reserve = limit_ / 4;
  if (total_ < limit_ - reserve) return std::max(limit_ - reserve - total_, kSmallRequest);
  // Chunk framing must still be read when no more of the body can come.
  const uint64_t needed = std::max(still_to_come, kSmallRequest);
  if (charge.set_aside > 0 || charge.overdraws) return needed;
  if (total_ >= limit_ && whole_ > limit_ / 8) return 0;
  if (charge.bytes < kSmallRequest) return kSmallRequest - charge.bytes;
  if (set_aside_ + needed <= reserve) {
    charge.set_aside = needed;
    set_aside_ += needed;
    return needed;
  }
  if (overdrawn_) return 0;
  charge.overdraws = overdrawn_ = true;
  return needed;
}

void BufferBudget::update(Charge& charge, uint64_t bytes) {
  total_ += bytes - charge.bytes;
  charge.bytes = bytes;
}

void BufferBudget::mark_whole(Charge& charge) {
  charge.whole = true;
  whole_ += charge.bytes;
}

void BufferBudget::release(Charge& charge) {
  total_ -= charge.bytes;
  set_aside_ -= charge.set_aside;
  if (charge.whole) whole_ -= charge.bytes;
  if (charge.overdraws) overdrawn_ = false;
  charge = {};
}

}  // namespace safegate::http
