#include <fmt/core.h>

#include "bench/broker.h"
#include "bench/gateway.h"
#include "bench/scenarios.h"

namespace safegate::bench {

Result<Report> cluster(const ClusterOptions& options) {
  Testbed testbed(options.testbed);
  testbed.runner().step("starting the broker");
  const Result<Broker> broker = Broker::start(
      testbed, options.scratch_server.empty() ? own_folder() + "/../tools/scratch-server" : options.scratch_server);
  if (!broker) return broker.error();
  Workload workload = testbed.workload();
  workload.dedup_keys = options.dedup;
  const auto created = Traffic::create(testbed.runner(), workload);
  if (!created) return created.error();
  Traffic& traffic = **created;
  const auto gateway = Gateway::start(testbed, fmt::format("[cluster]\nbrokers = [\"{}\"]\n", broker->url));
  if (!gateway) return gateway.error();

  BENCH_TRY(testbed.warm_up(traffic, (*gateway)->intake()));
  std::vector<TrafficSample> samples;
  std::vector<double> broker_us;
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    testbed.runner().step(fmt::format("round {} of {}", round, options.rounds));
    const Duration cpu_before = broker->process->cpu_time();
    const uint64_t delivered_before = traffic.delivery_counts().delivered;
    const Result<TrafficSample> sample = testbed.sample(traffic, (*gateway)->process());
    BENCH_TRY(broker->process->alive());
    if (!sample) return sample.error();
    const uint64_t delivered = traffic.delivery_counts().delivered - delivered_before;
    if (delivered == 0) return Error{"nothing was delivered in a whole round. Raise --duration"};
    samples.push_back(*sample);
    broker_us.push_back(quotient(seconds(broker->process->cpu_time() - cpu_before) * 1e6, delivered));
  }
  testbed.runner().step("settling");
  BENCH_TRY(testbed.wind_down(traffic));

  Scorecard card("cluster", fmt::format("{}, and one broker on the same core; medians of {} rounds of {}",
                                        testbed.setting(), options.rounds, format_duration(options.testbed.duration)));
  const TrafficSample middle = median_of(samples);
  card.figure("delivered_per_second", "delivered a second", middle.delivered_per_second);
  card.figure("accepted_per_second", "accepted a second", middle.accepted_per_second);
  card.figure("gateway_cpu_per_message_us", "the gateway's CPU per message, us", middle.cpu_us_per_message);
  card.figure("broker_cpu_per_message_us", "the broker's CPU per message, us", median(broker_us));
  card.account(traffic.delivery_counts());
  return testbed.report(card);
}

}  // namespace safegate::bench
