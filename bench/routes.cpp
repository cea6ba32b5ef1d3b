#include <fmt/core.h>

#include "bench/gateway.h"
#include "bench/scenarios.h"

namespace safegate::bench {
namespace {

// A 400 is a message error, so it takes on_failure at once.
constexpr std::string_view kFailoverConfiguration = R"(
[input.direct]
type = "http"
to = "working"

[input.failover]
type = "http"
to = "rejecting"

[output.rejecting]
type = "http"
url = "{rejecting}/"
on_failure = "working"

[output.working]
type = "http"
url = "{working}"
)";

struct Way {
  std::string key;
  std::string label;
  Plan plan;
  double least_share;
  std::vector<Sample> samples;
};

Status measure_way(Lab& lab, const Endpoint& rejecting, Way& way, Scorecard& card) {
  const auto traffic = Traffic::create(lab.runner(), way.plan);
  if (!traffic) return traffic.error();
  const auto gateway =
      Gateway::start(lab, fmt::format(kFailoverConfiguration, fmt::arg("rejecting", rejecting.origin()),
                                      fmt::arg("working", (*traffic)->target_url())));
  if (!gateway) return gateway.error();
  const Result<Sample> sample = lab.measure(**traffic, (*gateway)->intake(), (*gateway)->process());
  if (!sample) return sample.error();
  way.samples.push_back(*sample);
  card.account((*traffic)->tally());
  return Ok{};
}

}  // namespace

Result<Report> routes(const RoutesOptions& options) {
  Lab lab(options.lab);
  Result<Port> port = Port::reserve(any_loopback_port());
  if (!port) return port.error();
  Endpoint rejecting(lab.runner().loop(), std::move(*port),
                     [&](const http::Request&, http::Ticket ticket) { rejecting.respond(ticket, 400); });
  BENCH_TRY(rejecting.open());

  Scorecard card("routes", fmt::format("{}; medians of {} rounds of {}", lab.setting(), options.rounds,
                                       format_duration(options.lab.duration)));
  Way ways[] = {{"http_safe", "http-safe", lab.plan(), 0},
                {"route", "input to HTTP output", lab.route_plan("direct"), 0.9},
                {"failover", "failing over", lab.route_plan("failover"), 0.45}};
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    for (Way& way : ways) {
      lab.runner().step(fmt::format("round {} of {}, {}", round, options.rounds, way.label));
      BENCH_TRY(measure_way(lab, rejecting, way, card));
    }
  }

  const double usual = median_of(ways[0].samples).delivered_per_second;
  for (const Way& way : ways) {
    const Sample middle = median_of(way.samples);
    card.figure(way.key + "_cpu_per_message_us", way.label + ": CPU per message, us", middle.cpu_us_per_message);
    card.figure(way.key + "_per_second", way.label + ": delivered a second", middle.delivered_per_second);
    if (way.least_share == 0) continue;
    card.at_least(way.key + "_ratio", "  as a share of http-safe's", quotient(middle.delivered_per_second, usual),
                  way.least_share);
  }
  return lab.report(card);
}

}  // namespace safegate::bench
