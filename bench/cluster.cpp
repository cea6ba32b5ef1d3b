#include <fmt/core.h>

#include "bench/broker.h"
#include "bench/gateway.h"
#include "bench/scenarios.h"

namespace safegate::bench {

Result<Report> cluster(const ClusterOptions& options) {
  Lab lab(options.lab);
  lab.runner().step("starting the broker");
  const Result<Broker> broker = Broker::start(
      lab, options.scratch_server.empty() ? own_folder() + "/../tools/scratch-server" : options.scratch_server);
  if (!broker) return broker.error();
  const auto created = Traffic::create(lab.runner(), lab.plan());
  if (!created) return created.error();
  Traffic& traffic = **created;
  const auto gateway = Gateway::start(lab, fmt::format("[cluster]\nbrokers = [\"{}\"]\n", broker->url));
  if (!gateway) return gateway.error();

  BENCH_TRY(lab.warm_up(traffic, (*gateway)->intake()));
  std::vector<Sample> samples;
  std::vector<double> broker_us;
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    lab.runner().step(fmt::format("round {} of {}", round, options.rounds));
    const Duration cpu_before = broker->process->cpu_time();
    const uint64_t delivered_before = traffic.tally().delivered;
    const Result<Sample> sample = lab.sample(traffic, (*gateway)->process());
    BENCH_TRY(broker->process->alive());
    if (!sample) return sample.error();
    const uint64_t delivered = traffic.tally().delivered - delivered_before;
    if (delivered == 0) return Error{"nothing was delivered in a whole round. Raise --duration"};
    samples.push_back(*sample);
    broker_us.push_back(quotient(seconds(broker->process->cpu_time() - cpu_before) * 1e6, delivered));
  }
  lab.runner().step("settling");
  BENCH_TRY(lab.wind_down(traffic));

  Scorecard card("cluster", fmt::format("{}, and one broker on the same core; medians of {} rounds of {}",
                                        lab.setting(), options.rounds, format_duration(options.lab.duration)));
  const Sample middle = median_of(samples);
  card.figure("delivered_per_second", "delivered a second", middle.delivered_per_second);
  card.figure("accepted_per_second", "accepted a second", middle.accepted_per_second);
  card.figure("gateway_cpu_per_message_us", "the gateway's CPU per message, us", middle.cpu_us_per_message);
  card.figure("broker_cpu_per_message_us", "the broker's CPU per message, us", median(broker_us));
  card.account(traffic.tally());
  return lab.report(card);
}

}  // namespace safegate::bench
