#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "bench/gateway.h"
#include "bench/proxy.h"
#include "bench/testbed.h"

namespace safegate::bench {

// One side of a comparison, and its rounds so far. The scenario owns it. Each round starts its server anew, and adds
// its delivery counts to the scorecard. The workload is the one for safegate; a proxy gets the same bodies and target.
class ComparedServer {
 public:
  Status proxy_round(Testbed& testbed, Workload workload, const ProxyKind& kind, const ProxyPrograms& programs,
                     Scorecard& card);
  // `tables` is TOML that ends the gateway's configuration, and may be empty. `prepare` runs before the traffic starts.
  Status safegate_round(Testbed& testbed, const Workload& workload, Scorecard& card, const std::string& tables = {},
                        const std::function<Status(Gateway&, Traffic&)>& prepare = {});

  // These return medians over the rounds, of which there must be at least one.
  TrafficSample middle() const { return median_of(samples_); }
  double answer_p50_ms() const { return median(p50_ms_); }
  double answer_p99_ms() const { return median(p99_ms_); }
  double delivered_per_accepted() const { return median(delivered_per_accepted_); }

 private:
  Status add(const TrafficSample& sample, const Traffic& traffic, Scorecard& card);

  std::vector<TrafficSample> samples_;
  std::vector<double> p50_ms_, p99_ms_, delivered_per_accepted_;
};

// The proxies' sides of a comparison, in the order of proxy_kinds().
using ComparedProxies = std::array<ComparedServer, std::tuple_size_v<ProxyKinds>>;

// Takes one round of each proxy. `step` names the round in the progress line.
Status proxy_rounds(ComparedProxies& proxies, Testbed& testbed, const Workload& workload, const ProxyPrograms& programs,
                    const std::string& step, Scorecard& card);

}  // namespace safegate::bench
