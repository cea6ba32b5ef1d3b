#include <fmt/core.h>

#include <span>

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

constexpr std::string_view kScriptConfiguration = R"toml(
[input.direct]
type = "http"
to = "working"

[input.filtered]
type = "http"
to = "tag"

[filter.tag]
type = "script"
script = "output.append(input[0]).setProperty('site', transientState.getState('site') || 'main')"
to = "working"

[output.working]
type = "http"
url = "{working}"
)toml";

struct Way {
  std::string key;
  std::string label;
  Plan plan;
  double least_share;
  std::vector<Sample> samples;
};

Status measure_way(Lab& lab, std::string_view configuration, const std::string& rejecting, Way& way, Scorecard& card) {
  const auto traffic = Traffic::create(lab.runner(), way.plan);
  if (!traffic) return traffic.error();
  const auto gateway = Gateway::start(lab, fmt::format(fmt::runtime(configuration), fmt::arg("rejecting", rejecting),
                                                       fmt::arg("working", (*traffic)->target_url())));
  if (!gateway) return gateway.error();
  const Result<Sample> sample = lab.measure(**traffic, (*gateway)->intake(), (*gateway)->process());
  if (!sample) return sample.error();
  way.samples.push_back(*sample);
  card.account((*traffic)->tally());
  return Ok{};
}

// The ways take turns, and each is judged against the first.
Result<Report> compare_ways(Lab& lab, std::string_view configuration, const std::string& rejecting, uint64_t rounds,
                            std::span<Way> ways, Scorecard& card) {
  for (uint64_t round = 1; round <= rounds; ++round) {
    for (Way& way : ways) {
      lab.runner().step(fmt::format("round {} of {}, {}", round, rounds, way.label));
      BENCH_TRY(measure_way(lab, configuration, rejecting, way, card));
    }
  }

  const double usual = median_of(ways[0].samples).delivered_per_second;
  for (const Way& way : ways) {
    const Sample middle = median_of(way.samples);
    card.figure(way.key + "_cpu_per_message_us", way.label + ": CPU per message, us", middle.cpu_us_per_message);
    card.figure(way.key + "_per_second", way.label + ": delivered a second", middle.delivered_per_second);
    if (way.least_share == 0) continue;
    card.at_least(way.key + "_ratio", "  as a share of the first", quotient(middle.delivered_per_second, usual),
                  way.least_share);
  }
  return lab.report(card);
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
  return compare_ways(lab, kFailoverConfiguration, rejecting.origin(), options.rounds, ways, card);
}

Result<Report> scripts(const RoutesOptions& options) {
  Lab lab(options.lab);
  Scorecard card("scripts", fmt::format("{}; medians of {} rounds of {}", lab.setting(), options.rounds,
                                        format_duration(options.lab.duration)));
  Way ways[] = {{"route", "input to HTTP output", lab.route_plan("direct"), 0},
                {"filter", "with a filter between", lab.route_plan("filtered"), 0.5}};
  return compare_ways(lab, kScriptConfiguration, "", options.rounds, ways, card);
}

}  // namespace safegate::bench
