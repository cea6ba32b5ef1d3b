#include <fmt/core.h>
#include <unistd.h>

#include "bench/gateway.h"
#include "bench/scenarios.h"

namespace safegate::bench {
namespace {

// One process, with connections kept alive on both sides, no log, and no body written to a file: nginx at its best.
// The paths are relative to the prefix, so that it needs no rights outside that folder.
constexpr std::string_view kNginxConfiguration = R"(
daemon off;
master_process off;
pid nginx.pid;
error_log stderr;
events {{ worker_connections {connections}; }}
http {{
  access_log off;
  keepalive_requests 1000000000;
  client_max_body_size 0;
  client_body_buffer_size {largest_body};
  client_body_temp_path temp;
  proxy_temp_path temp;
  fastcgi_temp_path temp;
  uwsgi_temp_path temp;
  scgi_temp_path temp;
  upstream target {{
    server {target};
    keepalive {connections};
    keepalive_requests 1000000000;
  }}
  server {{
    listen {listen} backlog=4096;
    location / {{
      proxy_pass http://target;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
    }}
  }}
}}
)";

struct Contender {
  void add(const Sample& sample, const Traffic& traffic) {
    samples.push_back(sample);
    p50_ms.push_back(milliseconds(traffic.books().to_accept.percentile(50)));
    p99_ms.push_back(milliseconds(traffic.books().to_accept.percentile(99)));
  }

  std::string name;
  std::vector<Sample> samples;
  std::vector<double> p50_ms, p99_ms;
};

std::string find_nginx(const std::string& chosen) {
  if (!chosen.empty()) return chosen;
  // Debian leaves /usr/sbin out of an ordinary user's PATH.
  return ::access("/usr/sbin/nginx", X_OK) == 0 ? "/usr/sbin/nginx" : "nginx";
}

Status nginx_round(Lab& lab, const std::string& program, Contender& contender, Scorecard& card) {
  Plan plan = lab.plan();
  plan.protocol = Protocol::proxy;
  plan.path = plan.target_path;
  const auto traffic = Traffic::create(lab.runner(), plan);
  if (!traffic) return traffic.error();
  const auto scratch = Scratch::inside(lab.options().scratch);
  if (!scratch) return scratch.error();
  const Result<Port> port = Port::reserve(any_loopback_port());
  if (!port) return port.error();

  const std::string& folder = (*scratch)->path();
  BENCH_TRY(write_text(folder + "/nginx.conf",
                       fmt::format(kNginxConfiguration, fmt::arg("connections", 4 * lab.options().connections + 64),
                                   fmt::arg("largest_body", plan.sizes.largest() + kKiB),
                                   fmt::arg("target", (*traffic)->target().endpoint().address().text()),
                                   fmt::arg("listen", port->address().text()))));
  const auto nginx = Process::start({program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"}, lab.contender_cores(),
                                    folder + "/log");
  if (!nginx) return Error{nginx.error().message + ". Install nginx, or name it with --nginx"};

  // It writes its pid file once it listens.
  const Instant limit = now() + 30s;
  BENCH_TRY(lab.runner().until(
      [&] { return !read_text(folder + "/nginx.pid").empty() || !(*nginx)->alive() || now() > limit; }));
  BENCH_TRY((*nginx)->alive());

  const Result<Sample> sample =
      lab.measure(**traffic, http::parse_url("http://" + port->address().text())->origin, **nginx);
  BENCH_TRY((*nginx)->alive());
  if (!sample) return sample.error();
  contender.add(*sample, **traffic);
  card.account((*traffic)->tally());
  return Ok{};
}

Status safegate_round(Lab& lab, Contender& contender, Scorecard& card) {
  const auto traffic = Traffic::create(lab.runner(), lab.plan());
  if (!traffic) return traffic.error();
  const auto gateway = Gateway::start(lab);
  if (!gateway) return gateway.error();
  const Result<Sample> sample = lab.measure(**traffic, (*gateway)->intake(), (*gateway)->process());
  if (!sample) return sample.error();
  contender.add(*sample, **traffic);
  card.account((*traffic)->tally());
  return Ok{};
}

Sample score_contender(const Contender& contender, Scorecard& card) {
  const Sample middle = median_of(contender.samples);
  const std::string& name = contender.name;
  card.figure(name + "_delivered_per_second", name + ": delivered a second", middle.delivered_per_second);
  card.figure(name + "_accepted_per_second", name + ": accepted a second", middle.accepted_per_second);
  card.figure(name + "_cpu_per_message_us", name + ": CPU per message, us", middle.cpu_us_per_message);
  card.figure(name + "_answer_p50_ms", name + ": time to answer, p50, ms", median(contender.p50_ms));
  card.figure(name + "_answer_p99_ms", name + ": time to answer, p99, ms", median(contender.p99_ms));
  return middle;
}

}  // namespace

Result<Report> compare(const CompareOptions& options) {
  Lab lab(options.lab);
  Scorecard card("compare", fmt::format("{}; medians of {} rounds of {}", lab.setting(), options.rounds,
                                        format_duration(options.lab.duration)));
  Contender theirs{"nginx"}, ours{"safegate"};
  for (uint64_t round = 1; round <= options.rounds; ++round) {
    lab.runner().step(fmt::format("round {} of {}, nginx", round, options.rounds));
    BENCH_TRY(nginx_round(lab, find_nginx(options.nginx), theirs, card));
    lab.runner().step(fmt::format("round {} of {}, safegate", round, options.rounds));
    BENCH_TRY(safegate_round(lab, ours, card));
  }

  const Sample nginx = score_contender(theirs, card), safegate = score_contender(ours, card);
  card.figure("delivered_ratio", "safegate / nginx: delivered a second",
              quotient(safegate.delivered_per_second, nginx.delivered_per_second));
  card.figure("cpu_ratio", "safegate / nginx: CPU per message",
              quotient(safegate.cpu_us_per_message, nginx.cpu_us_per_message));
  return lab.report(card);
}

}  // namespace safegate::bench
