#include <fmt/core.h>

#include "bench/contender.h"
#include "bench/scenarios.h"

namespace safegate::bench {
namespace {

Sample score_contender(const std::string& name, const Contender& contender, Scorecard& card) {
  const Sample middle = contender.middle();
  card.figure(name + "_delivered_per_second", name + ": delivered a second", middle.delivered_per_second);
  card.figure(name + "_accepted_per_second", name + ": accepted a second", middle.accepted_per_second);
  card.figure(name + "_cpu_per_message_us", name + ": CPU per message, us", middle.cpu_us_per_message);
  card.figure(name + "_answer_p50_ms", name + ": time to answer, p50, ms", contender.answer_p50_ms());
  card.figure(name + "_answer_p99_ms", name + ": time to answer, p99, ms", contender.answer_p99_ms());
  return middle;
}

}  // namespace

Result<Report> compare(const CompareOptions& options) {
  Lab lab(options.lab);
  Scorecard card("compare", fmt::format("{}; medians of {} rounds of {}", lab.setting(), options.rounds,
                                        format_duration(options.lab.duration)));
  Contender theirs, ours;
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    lab.runner().step(fmt::format("round {} of {}, nginx", round, options.rounds));
    BENCH_TRY(theirs.nginx_round(lab, lab.plan(), options.nginx, card));
    lab.runner().step(fmt::format("round {} of {}, safegate", round, options.rounds));
    BENCH_TRY(ours.safegate_round(lab, lab.plan(), card));
  }

  const Sample nginx = score_contender("nginx", theirs, card), safegate = score_contender("safegate", ours, card);
  card.figure("delivered_ratio", "safegate / nginx: delivered a second",
              quotient(safegate.delivered_per_second, nginx.delivered_per_second));
  card.figure("cpu_ratio", "safegate / nginx: CPU per message",
              quotient(safegate.cpu_us_per_message, nginx.cpu_us_per_message));
  return lab.report(card);
}

}  // namespace safegate::bench
