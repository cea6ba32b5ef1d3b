#include "bench/run.h"

#include <fmt/core.h>

#include "bench/process.h"
#include "bench/traffic.h"
#include "http/headers.h"
#include "http/url.h"

namespace safegate::bench {
namespace {

constexpr Duration kDefaultRunTime = 10s;
// A duplicate may follow the last awaited delivery.
constexpr Duration kLinger = 200ms;

// The path as a request line carries it.
Result<std::string> request_path(std::string_view option, const std::string& path) {
  const Result<http::Url> url = http::parse_url("http://127.0.0.1" + path);
  if (!path.starts_with('/') || !url) return Error{fmt::format("{} must begin with a slash, as in /in/orders", option)};
  return url->target;
}

Status check_plan(const Plan& plan) {
  if (plan.protocol != Protocol::http_safe) {
    if (plan.listen.port == 0) {
      return Error{fmt::format(
          "{} goes to the target in the {}'s own configuration: give that address with --listen, as in 127.0.0.1:9000",
          plan.path, plan.protocol == Protocol::proxy ? "proxy" : "gateway")};
    }
    if (plan.callbacks || plan.destinations > 1) {
      return Error{"--callbacks and --destinations work only with the path /http-safe/in"};
    }
    if (plan.fail_share >= 1) return Error{"--fail must be under 100% unless the path is /http-safe/in"};
  }
  if (plan.destinations > 1 && (!plan.advertise.empty() || !plan.listen.is_loopback() || !plan.listen.ip.is_v4())) {
    return Error{"--destinations uses 127.x.y.z addresses, so it needs a --listen among them, and no --advertise"};
  }
  const bool on_wildcard = plan.listen.ip.is_unspecified() || plan.callback_listen.ip.is_unspecified();
  if (plan.protocol == Protocol::http_safe && on_wildcard && plan.advertise.empty()) {
    return Error{"listening on every interface needs --advertise, with the host by which the gateway reaches this one"};
  }
  return Ok{};
}

Result<Plan> complete_plan(const RunOptions& options, const http::Url& gateway) {
  Plan plan = options.plan;
  if (!options.path.empty()) {
    const Result<std::string> path = request_path("--path", options.path);
    if (!path) return path.error();
    plan.path = *path;
  } else if (gateway.target != "/") {
    plan.path = gateway.target;
  } else if (options.proxy) {
    plan.path = Plan::kTargetPath;
  }

  if (options.proxy) {
    plan.protocol = Protocol::proxy;
    plan.target_path = plan.path;
  } else if (!plan.path.starts_with(Plan::kHttpSafePath)) {
    plan.protocol = Protocol::route;
    plan.target_path.clear();
  }
  if (!options.target_path.empty()) {
    const Result<std::string> path = request_path("--target-path", options.target_path);
    if (!path) return path.error();
    plan.target_path = *path;
  }

  if (!options.token.empty()) http::append_header(plan.headers, "X-SAFE-Token", options.token);
  if (!gateway.authorization.empty()) http::append_header(plan.headers, "Authorization", gateway.authorization);
  BENCH_TRY(check_plan(plan));
  return plan;
}

// Takes the target down and brings it back, by the clock.
class Downtime {
 public:
  Downtime(Runner& runner, Target& target, Duration after, Duration length)
      : runner_(runner), down_([&target] { target.close(); }), up_([this, &target] { reopened_ = target.open(); }) {
    if (length == Duration::zero()) return;
    if (after == Duration::zero()) {
      target.close();
    } else {
      runner.loop().timers().set(down_, now() + after);
    }
    runner.loop().timers().set(up_, now() + after + length);
    runner.guard([this] { return reopened_; });
  }
  ~Downtime() { runner_.guard({}); }

 private:
  Runner& runner_;
  Status reopened_ = Ok{};
  Timer down_, up_;
};

}  // namespace

Result<RunResult> run_load(const RunOptions& options) {
  const Result<http::Url> gateway = http::parse_url(options.gateway);
  if (!gateway) return Error{"--gateway must be a URL such as http://127.0.0.1:55672: " + gateway.error().message};
  const Result<Plan> plan = complete_plan(options, *gateway);
  if (!plan) return plan.error();

  Runner runner;
  runner.tolerate_one_interrupt();
  Result<std::unique_ptr<Traffic>> created = Traffic::create(runner, *plan);
  if (!created) return created.error();
  Traffic& traffic = **created;
  const Books& books = traffic.books();
  const Downtime downtime(runner, traffic.target(), options.down_after, options.down_for);

  RunResult result;
  runner.step("sending");
  const Duration cpu_before = own_cpu_time();
  traffic.start(gateway->origin, options.pace);
  const Instant start = traffic.load().started();
  const Instant end =
      options.pace.messages && !options.duration ? kNever : start + options.duration.value_or(kDefaultRunTime);
  const Status sent = traffic.until([&] { return traffic.load().finished() || now() >= end || interrupts() > 0; });
  result.harness_busy = quotient(seconds(own_cpu_time() - cpu_before), seconds(now() - start));
  BENCH_TRY(traffic.finish());
  if (traffic.tally().accepted == 0) {
    return sent ? Error{fmt::format("{} accepted nothing: {}", gateway->origin->text, traffic.load().last_refusal())}
                : sent.error();
  }
  if (!sent) result.cut_short = sent.error().message;

  runner.step("settling");
  BENCH_TRY(traffic.settle(options.settle));
  BENCH_TRY(traffic.pause(kLinger));

  result.tally = traffic.tally();
  result.accepting = books.last_accept - start;
  result.delivering = result.tally.delivered > 0 ? books.last_delivery - start : Duration::zero();
  result.to_accept = books.to_accept;
  result.to_deliver = books.to_deliver;
  result.to_call_back = books.to_call_back;
  result.failed_attempts = books.failed_attempts;
  result.strays = books.strays;
  result.refusals = books.refusals;
  result.first_lost = books.ledger.first_missing(10);
  return result;
}

}  // namespace safegate::bench
