#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "bench/books.h"
#include "bench/load.h"
#include "bench/runner.h"
#include "bench/target.h"

namespace safegate::bench {

// One stream of messages with its own sender, target, callback receiver and books. Several may share a runner, which
// must outlive them.
class Traffic {
 public:
  enum class TargetIs { up, down };
  static Result<std::unique_ptr<Traffic>> create(Runner& runner, const Plan& plan, TargetIs state = TargetIs::up);

  // The target's delay and failures may be changed at any time; nothing else may.
  Plan& plan() { return plan_; }
  Target& target() { return target_; }
  std::string target_url() const { return target_.endpoint().origin() + plan_.target_path; }
  const Books& books() const { return books_; }
  const Tally& tally() const { return books_.ledger.tally(); }
  void forget_answer_times() { books_.to_accept = Histogram(); }

  // The target and the callback receiver together.
  Status open_receivers();
  void close_receivers();

  // It may be started again, towards another gateway too. The books go on. Without a finish() before it, that drops the
  // requests in flight.
  void start(std::shared_ptr<const http::Origin> gateway, const Pace& pace);
  // Cuts its connections, with the requests on them, until the next start().
  void drop_senders() { load_.reset(); }
  const Load& load() const { return *load_; }

  // Waits as the runner does, with this stream's progress on show. It fails if the gateway will not take the messages.
  Status until(const std::function<bool()>& done);
  Status pause(Duration duration);
  // Stops sending, and waits for the answers to what was sent.
  Status finish();
  // Has the gateway accept exactly this many messages.
  Status send(std::shared_ptr<const http::Origin> gateway, uint64_t connections, uint64_t messages);
  // Waits until nothing is awaited, or until the gateway has made no progress for `quiet` and a retry interval. Time
  // for which the target is down does not count.
  Status settle(Duration quiet);

 private:
  Traffic(Runner& runner, Plan plan, Port target, net::TlsContext::Shared tls, std::optional<Port> callbacks);
  std::string progress();

  Runner& runner_;
  Plan plan_;
  Books books_;
  Target target_;
  std::unique_ptr<CallbackReceiver> callbacks_;
  RequestHeaders headers_;
  std::unique_ptr<Load> load_;
  Tally shown_;
  Instant shown_at_ = now();
};

}  // namespace safegate::bench
