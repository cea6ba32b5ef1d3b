#include "bench/traffic.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/figures.h"

namespace safegate::bench {

Result<std::unique_ptr<Traffic>> Traffic::create(Runner& runner, const Plan& plan, TargetIs state) {
  Result<Port> target = Port::reserve(plan.listen, plan.destinations > 1);
  if (!target) return target.error();
  std::optional<Port> callbacks;
  if (plan.callbacks) {
    Result<Port> port = Port::reserve(plan.callback_listen);
    if (!port) return port.error();
    callbacks = std::move(*port);
  }
  Result<net::TlsContext::Shared> tls = net::TlsContext::Shared();
  if (plan.tls) tls = net::TlsContext::server(plan.tls->cert, plan.tls->key);
  if (!tls) return tls.error();
  std::unique_ptr<Traffic> traffic(new Traffic(runner, plan, std::move(*target), *tls, std::move(callbacks)));
  if (state == TargetIs::up) BENCH_TRY(traffic->target_.open());
  if (plan.callbacks) BENCH_TRY(traffic->callbacks_->endpoint().open());
  return traffic;
}

Traffic::Traffic(Runner& runner, Plan plan, Port target, net::TlsContext::Shared tls, std::optional<Port> callbacks)
    : runner_(runner),
      plan_(std::move(plan)),
      books_(plan_),
      target_(runner.loop(), std::move(target), std::move(tls), plan_, books_),
      callbacks_(callbacks ? std::make_unique<CallbackReceiver>(runner.loop(), std::move(*callbacks), books_)
                           : nullptr),
      headers_(plan_, target_.endpoint(), callbacks_ ? &callbacks_->endpoint() : nullptr) {}

Status Traffic::open_receivers() {
  if (callbacks_) BENCH_TRY(callbacks_->endpoint().open());
  return target_.open();
}

void Traffic::close_receivers() {
  if (callbacks_) callbacks_->endpoint().close();
  target_.close();
}

void Traffic::start(std::shared_ptr<const http::Origin> gateway, const Pace& pace) {
  load_ = std::make_unique<Load>(runner_.loop(), std::move(gateway), plan_, pace, headers_, books_);
}

Status Traffic::until(const std::function<bool()>& done) {
  Status health = Ok{};
  const auto over = [&] {
    if (load_ && !load_->finished()) health = load_->health();
    return !health || done();
  };
  BENCH_TRY(runner_.until(over, [this] { return progress(); }));
  return health;
}

Status Traffic::pause(Duration duration) {
  const Instant end = now() + duration;
  return until([end] { return now() >= end; });
}

Status Traffic::finish() {
  load_->stop();
  return runner_.until([this] { return load_->finished(); }, [this] { return progress(); });
}

Status Traffic::send(std::shared_ptr<const http::Origin> gateway, uint64_t connections, uint64_t messages) {
  start(std::move(gateway), {.connections = connections, .messages = messages});
  return until([this] { return load_->finished(); });
}

Status Traffic::settle(Duration quiet) {
  Instant since = now();
  return until([&] {
    since = target_.endpoint().is_open() ? std::max(since, books_.last_progress) : now();
    return tally().awaited() == 0 || now() > since + quiet + plan_.retry_interval + plan_.delay;
  });
}

std::string Traffic::progress() {
  const Tally& total = tally();
  const double elapsed = seconds(now() - shown_at_);
  std::string line =
      fmt::format("accepted {} ({}/s), delivered {} ({}/s), awaited {}", grouped(total.accepted),
                  grouped(quotient(total.accepted - shown_.accepted, elapsed)), grouped(total.delivered),
                  grouped(quotient(total.delivered - shown_.delivered, elapsed)), grouped(total.awaited()));
  // The tally's count would include the requests in flight.
  uint64_t unacknowledged = 0;
  for (const auto& [reason, count] : books_.refusals) unacknowledged += count;
  if (unacknowledged > 0) line += ", unacknowledged " + grouped(unacknowledged);
  if (!target_.endpoint().is_open()) line += ", target down";
  shown_ = total;
  shown_at_ = now();
  return line;
}

}  // namespace safegate::bench
