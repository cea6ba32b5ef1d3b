#include "bench/lab.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>

namespace safegate::bench {
namespace {

constexpr Duration kWarmUp = 500ms;
constexpr Duration kLongestConnecting = 10s;

}  // namespace

Sample median_of(const std::vector<Sample>& samples) {
  Sample middle;
  for (const auto figure : {&Sample::delivered_per_second, &Sample::accepted_per_second, &Sample::cpu_us_per_message,
                            &Sample::harness_busy}) {
    std::vector<double> values;
    for (const Sample& sample : samples) values.push_back(sample.*figure);
    middle.*figure = median(std::move(values));
  }
  return middle;
}

void Lab::change(LabOptions options) {
  options_ = std::move(options);
  if (options_.safegate.empty()) options_.safegate = own_folder() + "/safegate";
  if (allowed_.size() > options_.shards && pin_to({allowed_.back()})) {
    contender_cores_.assign(allowed_.begin(), allowed_.begin() + static_cast<ptrdiff_t>(options_.shards));
  } else {
    pin_to(allowed_);
    contender_cores_.clear();
    unpinned_shards_ = options_.shards;
  }
}

Plan Lab::plan() const {
  Plan plan;
  plan.sizes = options_.sizes;
  return plan;
}

Plan Lab::route_plan(const std::string& input) const {
  Plan route = plan();
  route.protocol = Protocol::route;
  route.path = "/in/" + input;
  return route;
}

std::string Lab::setting() const {
  return fmt::format("bodies of {}, {} connection{}, {} shard{}", options_.sizes.text(), options_.connections,
                     options_.connections == 1 ? "" : "s", options_.shards, options_.shards == 1 ? "" : "s");
}

Status Lab::warm_up(Traffic& traffic, std::shared_ptr<const http::Origin> origin, uint64_t rate) {
  traffic.start(std::move(origin), {.connections = options_.connections, .rate = rate});
  // Hundreds of TLS handshakes can outlast the warm-up, and would then be measured instead of the messages.
  const uint64_t connected = traffic.tally().delivered + 4 * options_.connections;
  const Instant limit = now() + kLongestConnecting;
  BENCH_TRY(traffic.until([&] { return traffic.tally().delivered >= connected || now() > limit; }));
  return traffic.pause(kWarmUp);
}

Result<Sample> Lab::sample(Traffic& traffic, const Process& contender) {
  const Tally before = traffic.tally();
  const Duration contender_before = contender.cpu_time(), own_before = own_cpu_time();
  const Instant start = now();
  BENCH_TRY(traffic.pause(options_.duration));

  const double elapsed = seconds(now() - start);
  const auto counted = traffic.plan().callbacks ? &Tally::called_back : &Tally::delivered;
  const auto delivered = static_cast<double>(traffic.tally().*counted - before.*counted);
  harness_busy_.push_back(seconds(own_cpu_time() - own_before) / elapsed);
  return Sample{.delivered_per_second = delivered / elapsed,
                .accepted_per_second = quotient(traffic.tally().accepted - before.accepted, elapsed),
                .cpu_us_per_message = quotient(seconds(contender.cpu_time() - contender_before) * 1e6, delivered),
                .harness_busy = harness_busy_.back()};
}

Status Lab::wind_down(Traffic& traffic) {
  BENCH_TRY(traffic.finish());
  if (traffic.tally().accepted == 0) return Error{"no message was accepted: " + traffic.load().last_refusal()};
  return traffic.settle(options_.settle);
}

Result<Sample> Lab::measure(Traffic& traffic, std::shared_ptr<const http::Origin> origin, const Process& contender,
                            int samples) {
  BENCH_TRY(warm_up(traffic, std::move(origin)));
  std::vector<Sample> taken;
  for (int i = 0; i < samples; ++i) {
    const Result<Sample> one = sample(traffic, contender);
    if (!one) return one.error();
    taken.push_back(*one);
  }
  BENCH_TRY(wind_down(traffic));
  return median_of(taken);
}

Report Lab::report(Scorecard& card) const {
  if (unpinned_shards_ > 0) {
    card.note(fmt::format("with {} shard{} there was no core to spare for the harness, so nothing was pinned.",
                          unpinned_shards_, unpinned_shards_ == 1 ? "" : "s"));
  }
  struct statfs filesystem {};
  if (::statfs(options_.scratch.c_str(), &filesystem) == 0 && filesystem.f_type == TMPFS_MAGIC) {
    card.note("the data folder was in memory, where a sync costs nothing. Give --scratch a folder on a disk.");
  }
  const auto full = std::count_if(harness_busy_.begin(), harness_busy_.end(), [](double busy) { return busy > 0.95; });
  if (full > 0) {
    card.note(fmt::format("the harness filled its core in {} of {} measurements, and may have limited those rates.",
                          full, harness_busy_.size()));
  }
  return card.report();
}

}  // namespace safegate::bench
