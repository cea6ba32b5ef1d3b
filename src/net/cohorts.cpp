#include "net/cohorts.h"

#include "base/units.h"

namespace safegate::net {
namespace {

// Enough to run warm, and few enough for their data to stay in the cache.
constexpr size_t kCohortSize = 32;
constexpr size_t kLargestRead = 64 * kKiB;

}  // namespace

Cohorts::Cohorts() : space_(2 * kLargestRead) {}

std::span<char> Cohorts::read_space() {
  if (received_.size() >= kCohortSize || space_.size() - used_ < kLargestRead) hand_out_received();
  return {space_.data() + used_, kLargestRead};
}

void Cohorts::received(Member& member, size_t bytes) {
  received_.push_back({&member, {space_.data() + used_, bytes}});
  used_ += bytes;
}

void Cohorts::hand_out_received() {
  for (const Received& each : received_) each.member->on_received(each.bytes);
  received_.clear();
  used_ = 0;
}

void Cohorts::send_soon(Member& member) {
  sending_.push_back(&member);
  if (sending_.size() >= kCohortSize) send_all();
}

void Cohorts::send_all() {
  for (Member* member : sending_) member->send_now();
  for (Member* member : sending_) member->on_sent();
  sending_.clear();
}

}  // namespace safegate::net
