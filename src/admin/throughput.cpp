#include "admin/throughput.h"

#include <algorithm>

namespace safegate::admin {

Throughput::Throughput(Instant start, const engine::Totals& totals) : start_(start) {
  for (const auto& [name, counts] : totals.components) records_[name].seen = {counts.sent_total, counts.failed_total};
}

void Throughput::sample(Instant time, const engine::Totals& totals) {
  const std::lock_guard lock(mutex_);
  for (const auto& [name, counts] : totals.components) {
    Record& record = records_[name];
    // Two threads' samples may come in the wrong order.
    const Counts seen{std::max(record.seen.sent, counts.sent_total), std::max(record.seen.failed, counts.failed_total)};
    if (seen == record.seen) continue;
    if (record.minutes.empty() || record.minutes.back().number != minute_) record.minutes.push_back({minute_});
    if (record.minutes.size() > kStepsKept) record.minutes.pop_front();
    record.minutes.back().counts.sent += seen.sent - record.seen.sent;
    record.minutes.back().counts.failed += seen.failed - record.seen.failed;
    record.seen = seen;
  }
  minute_ = std::max(minute_, minute_of(time));
}

std::vector<Throughput::Counts> Throughput::series(std::string_view component, size_t points, size_t minutes) const {
  std::vector<Counts> sums(points);
  const std::lock_guard lock(mutex_);
  const auto record = records_.find(component);
  if (record == records_.end()) return sums;
  for (const Minute& minute : record->second.minutes) {
    const size_t points_ago = static_cast<size_t>(minute_ - minute.number) / minutes;
    if (points_ago >= points) continue;
    sums[points - 1 - points_ago].sent += minute.counts.sent;
    sums[points - 1 - points_ago].failed += minute.counts.failed;
  }
  return sums;
}

}  // namespace safegate::admin
