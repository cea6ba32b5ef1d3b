#include "bench/contender.h"

#include <fmt/core.h>

#include "bench/gateway.h"
#include "bench/nginx.h"

namespace safegate::bench {

Status Contender::nginx_round(Lab& lab, Plan plan, const std::string& program, Scorecard& card) {
  plan.protocol = Protocol::proxy;
  plan.path = plan.target_path;
  const auto traffic = Traffic::create(lab.runner(), plan);
  if (!traffic) return traffic.error();
  const Result<Nginx> nginx = Nginx::start(lab, program, plan, (*traffic)->target().endpoint().address());
  if (!nginx) return nginx.error();
  const Result<Sample> sample = lab.measure(**traffic, nginx->intake, *nginx->process);
  BENCH_TRY(nginx->process->alive());
  if (!sample) return sample.error();
  return add(*sample, **traffic, card);
}

Status Contender::safegate_round(Lab& lab, const Plan& plan, Scorecard& card) {
  const auto traffic = Traffic::create(lab.runner(), plan);
  if (!traffic) return traffic.error();
  const auto gateway =
      Gateway::start(lab, plan.tls ? fmt::format("destination.default.tls.ca = '''\n{}'''\n", plan.tls->cert) : "");
  if (!gateway) return gateway.error();
  const Result<Sample> sample = lab.measure(**traffic, (*gateway)->intake(), (*gateway)->process());
  if (!sample) return sample.error();
  return add(*sample, **traffic, card);
}

Status Contender::add(const Sample& sample, const Traffic& traffic, Scorecard& card) {
  // Its CPU per message would read as zero, and meet any goal.
  if (sample.delivered_per_second == 0) return Error{"nothing was delivered in a whole round. Raise --duration"};
  samples_.push_back(sample);
  p50_ms_.push_back(milliseconds(traffic.books().to_accept.percentile(50)));
  p99_ms_.push_back(milliseconds(traffic.books().to_accept.percentile(99)));
  card.account(traffic.tally());
  return Ok{};
}

}  // namespace safegate::bench
