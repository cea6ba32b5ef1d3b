#include <fmt/core.h>

#include "bench/gateway.h"
#include "bench/scenarios.h"

namespace safegate::bench {
namespace {

// No key may leave the window while the scenario runs.
constexpr const char* kLongWindow = "ingress.dedup_window = \"24h\"\n";

struct Variant {
  std::string key;
  std::string label;
  Plan plan;
  double least_share = 0;
  std::vector<Sample> samples;
};

Status sample_variant(Lab& lab, const Gateway& gateway, Variant& variant, Scorecard& card) {
  const auto traffic = Traffic::create(lab.runner(), variant.plan);
  if (!traffic) return traffic.error();
  const Result<Sample> sample = lab.measure(**traffic, gateway.intake(), gateway.process());
  if (!sample) return sample.error();
  variant.samples.push_back(*sample);
  card.account((*traffic)->tally());
  return Ok{};
}

Status fill_window(Lab& lab, const Gateway& gateway, uint64_t keys, Scorecard& card) {
  Plan plan;
  plan.sizes = *SizeMix::parse("128B");
  plan.dedup_keys = true;
  const auto traffic = Traffic::create(lab.runner(), plan);
  if (!traffic) return traffic.error();
  lab.runner().step("filling the window");
  BENCH_TRY((*traffic)->send(gateway.intake(), lab.options().connections, keys));
  BENCH_TRY((*traffic)->settle(lab.options().settle));
  card.account((*traffic)->tally());
  return Ok{};
}

void score_variant(const Variant& variant, const Variant& plain, Scorecard& card) {
  const Sample middle = median_of(variant.samples);
  card.figure(variant.key + "_cpu_per_message_us", variant.label + ": CPU per message, us", middle.cpu_us_per_message);
  card.figure(variant.key + "_per_second", variant.label + ": delivered a second", middle.delivered_per_second);
  if (&variant == &plain) return;
  card.at_least(variant.key + "_ratio", "  as a share of the plain rate",
                quotient(middle.delivered_per_second, median_of(plain.samples).delivered_per_second),
                variant.least_share);
}

}  // namespace

Result<Report> controls(const ControlsOptions& options) {
  Lab lab(options.lab);
  Scorecard card("controls", fmt::format("{}; medians of {} rounds of {}", lab.setting(), options.rounds,
                                         format_duration(options.lab.duration)));
  Variant plain{"plain", "plain", lab.plan()};
  Variant dedup{"dedup", "a fresh dedup key each", lab.plan(), 0.5};
  Variant ordered{"order", "1,000 order keys", lab.plan(), 0.6};
  Variant signing{"signed", "signed", lab.plan(), 0.85};
  dedup.plan.dedup_keys = true;
  ordered.plan.order_keys = 1000;
  signing.plan.headers = "X-SAFE-Sign-Secret: whsec_c2FmZWdhdGUtYmVuY2ggc2lnbnMgd2l0aCB0aGlzISE=\r\n";
  Variant crowded{"dedup_full", fmt::format("with {} dedup keys held", grouped(options.keys)), dedup.plan, 0.3};

  const auto announce = [&](uint64_t round, const Variant& variant) {
    lab.runner().step(fmt::format("round {} of {}, {}", round, options.rounds, variant.label));
  };
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    for (Variant* variant : {&plain, &dedup, &ordered, &signing}) {
      announce(round, *variant);
      const auto gateway = Gateway::start(lab, kLongWindow);
      if (!gateway) return gateway.error();
      BENCH_TRY(sample_variant(lab, **gateway, *variant, card));
    }
  }

  // Filling takes minutes, so these rounds share a gateway.
  const auto gateway = Gateway::start(lab, kLongWindow);
  if (!gateway) return gateway.error();
  BENCH_TRY(fill_window(lab, **gateway, options.keys, card));
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    announce(round, crowded);
    BENCH_TRY(sample_variant(lab, **gateway, crowded, card));
  }

  for (const Variant* variant : {&plain, &dedup, &crowded, &ordered, &signing}) score_variant(*variant, plain, card);
  return lab.report(card);
}

}  // namespace safegate::bench
