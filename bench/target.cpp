#include "bench/target.h"

#include <algorithm>

#include "http/headers.h"

namespace safegate::bench {
namespace {

bool belongs_to(const Books& books, const Stamp& stamp) {
  return stamp.run == books.run && books.ledger.issued(stamp.number);
}

}  // namespace

Target::Target(net::Loop& loop, Port port, net::TlsContext::Shared tls, const Plan& plan, Books& books)
    : loop_(loop),
      plan_(plan),
      books_(books),
      endpoint_(
          loop, std::move(port), [this](const http::Request& request, http::Ticket ticket) { serve(request, ticket); },
          std::move(tls)) {}

void Target::close() {
  endpoint_.close();
  delayed_.clear();
  waiting_by_host_.clear();
  next_answer_.cancel();
}

void Target::serve(const http::Request& request, http::Ticket ticket) {
  const int status = record(request);
  // The callback must bring this reply back.
  const std::string_view reply = std::string_view(request.body).substr(0, plan_.callbacks ? Stamp::kSize : 0);
  if (plan_.delay == Duration::zero()) {
    endpoint_.respond(ticket, status, reply);
    return;
  }
  uint64_t& waiting = waiting_by_host_[std::string(http::find_header(request.headers, "Host").value_or(""))];
  peak_concurrency_ = std::max(peak_concurrency_, ++waiting);
  delayed_.push_back({now() + plan_.delay, ticket, status, std::string(reply), &waiting});
  if (!next_answer_.armed()) loop_.timers().set(next_answer_, delayed_.front().due);
}

int Target::record(const http::Request& request) {
  const std::optional<Stamp> stamp = Stamp::read(request.body);
  const bool right_line =
      request.method == plan_.method && (plan_.target_path.empty() || request.target == plan_.target_path);
  if (!stamp && right_line) {
    books_.ledger.alter_unknown();
    return 200;
  }
  if (!stamp || !belongs_to(books_, *stamp)) {
    // A 200 lets the gateway finish what an earlier run left behind.
    ++books_.strays;
    return 200;
  }
  if (!right_line || !books_.bodies.intact(*stamp, request.body)) books_.ledger.alter(stamp->number);
  if (plan_.repeats) books_.ledger.name(stamp->number, correlation_id(request.headers));

  const Instant time = now();
  if (plan_.fail_share > 0 && std::bernoulli_distribution(plan_.fail_share)(random_)) {
    ++books_.failed_attempts;
    const auto attempt = parse_unsigned(http::find_header(request.headers, "X-SAFE-Attempt").value_or(""));
    if (plan_.protocol == Protocol::http_safe && attempt > plan_.retries) books_.ledger.give_up(stamp->number);
    books_.last_progress = time;
    return plan_.fail_status;
  }
  if (books_.ledger.deliver(stamp->number)) {
    if (books_.to_deliver.count() == 0) books_.first_delivery = time;
    books_.to_deliver.record(time - books_.sent_at(*stamp));
    books_.last_delivery = books_.last_progress = time;
  }
  return 200;
}

void Target::answer_due() {
  const Instant time = now();
  for (; !delayed_.empty() && delayed_.front().due <= time; delayed_.pop_front()) {
    const Delayed& answer = delayed_.front();
    --*answer.waiting;
    endpoint_.respond(answer.ticket, answer.status, answer.reply);
  }
  if (!delayed_.empty()) loop_.timers().set(next_answer_, delayed_.front().due);
}

CallbackReceiver::CallbackReceiver(net::Loop& loop, Port port, Books& books)
    : books_(books), endpoint_(loop, std::move(port), [this](const http::Request& request, http::Ticket ticket) {
        record(request);
        endpoint_.respond(ticket, 204);
      }) {}

void CallbackReceiver::record(const http::Request& request) {
  const std::string_view stamp_text =
      request.target.starts_with(kPath) ? std::string_view(request.target).substr(kPath.size()) : std::string_view();
  const std::optional<Stamp> stamp = Stamp::read(stamp_text);
  if (!stamp || !belongs_to(books_, *stamp)) {
    ++books_.strays;
    return;
  }

  const auto outcome = http::find_header(request.headers, "X-SAFE-Forward-Outcome");
  if (outcome == "failure") {
    books_.ledger.give_up(stamp->number);
  } else if (outcome != "success" || request.body != stamp_text) {
    books_.ledger.alter(stamp->number);
  }
  if (books_.ledger.call_back(stamp->number)) {
    books_.last_progress = now();
    books_.to_call_back.record(books_.last_progress - books_.sent_at(*stamp));
  }
}

}  // namespace safegate::bench
