#include "bench/load.h"

#include <fmt/core.h>
#include <sys/timerfd.h>

#include <algorithm>

#include "base/text.h"

namespace safegate::bench {
namespace {

constexpr Duration kRestAfterRefusal = 50ms;
constexpr Duration kPatienceAtStart = 3s;
constexpr Duration kPatienceLater = 60s;
constexpr uint64_t kOneRepeatedIn = 8;
constexpr size_t kRefusalTextKept = 300;
constexpr size_t kRefusalKindsKept = 8;

http::ClientSettings pool_of(uint64_t connections) {
  http::ClientSettings settings;
  settings.max_idle = connections;
  return settings;
}

}  // namespace

Load::Load(net::Loop& loop, std::shared_ptr<const http::Origin> gateway, const Plan& plan, const Pace& pace,
           RequestHeaders& headers, Books& books)
    : loop_(loop),
      gateway_(std::move(gateway)),
      plan_(plan),
      pace_(pace),
      headers_(headers),
      books_(books),
      client_(loop, pool_of(pace.connections)),
      alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)),
      alarm_watch_(loop, alarm_.get(), net::Watch::For::reading, [this] {
        uint64_t expirations = 0;
        if (::read(alarm_.get(), &expirations, sizeof expirations) < 0) return;
        alarm_due_ = kNever;
        send_due();
      }) {
  SAFEGATE_CHECK(alarm_);
  alarm_watch_.enable(true);
  for (uint64_t i = 0; i < pace_.connections; ++i) idle_.push_back(&senders_.emplace_back(*this));
  send_due();
}

Status Load::health() const {
  if (refused_since_ == kNever) return Ok{};
  const Duration refused_for = now() - refused_since_;
  if (books_.ledger.tally().accepted == 0 && (refused_for_good_ || refused_for > kPatienceAtStart)) {
    return Error{fmt::format("{}{} accepted nothing: {}", gateway_->text, plan_.path, last_refusal_)};
  }
  if (refused_for > kPatienceLater) {
    return Error{fmt::format("{} has accepted nothing for {}: {}", gateway_->text, format_duration(kPatienceLater),
                             last_refusal_)};
  }
  return Ok{};
}

void Load::send_due() {
  while (!idle_.empty() && wants_more()) {
    const Instant time = now();
    // The schedule never slips. If every connection was busy when a message fell due, that wait is part of its latency.
    const Instant due = pace_.rate == 0 ? time : started_ + Duration(sent_ * 1'000'000 / pace_.rate);
    if (due > time) {
      set_alarm(due, due - time);
      return;
    }
    Sender& sender = *idle_.back();
    idle_.pop_back();
    send(sender, due);
  }
}

void Load::send(Sender& sender, Instant intended) {
  sender.stamp = {books_.run, books_.ledger.issue(), intended - books_.opened};
  books_.bodies.write(sender.stamp, sender.body);
  ++sent_;
  sender.is_accepted = false;
  if (plan_.order_keys > 0) {
    const auto earlier = last_accepted_.find(sender.stamp.number % plan_.order_keys);
    if (earlier != last_accepted_.end()) books_.ledger.must_follow(sender.stamp.number, earlier->second);
  }
  submit(sender, std::max(intended, loop_.now()) + plan_.timeout);
}

void Load::submit(Sender& sender, Instant deadline) {
  ++in_flight_;
  http::ClientRequest request;
  request.origin = gateway_;
  request.method = plan_.method;
  request.target = plan_.path;
  request.headers = headers_.of(sender.stamp);
  request.body = sender.body;
  request.deadline = deadline;
  request.keep_headers = plan_.repeats;
  request.keep_body = kRefusalTextKept;
  client_.send(std::move(request), sender);
}

void Load::answered(Sender& sender, const http::Outcome& outcome) {
  --in_flight_;
  const bool accepted =
      outcome && (plan_.protocol == Protocol::proxy ? outcome->status / 100 == 2 : outcome->status == 204);
  if (!accepted) {
    note_refusal(outcome);
    loop_.timers().set(sender.rest, loop_.now() + kRestAfterRefusal);
    return;
  }
  refused_since_ = kNever;
  if (plan_.repeats) books_.ledger.name(sender.stamp.number, correlation_id(outcome->headers));
  if (std::exchange(sender.is_accepted, true)) return release(sender);
  ++accepted_;
  if (plan_.order_keys > 0) last_accepted_[sender.stamp.number % plan_.order_keys] = sender.stamp.number;
  books_.ledger.accept(sender.stamp.number);
  books_.last_accept = now();
  books_.to_accept.record(books_.last_accept - books_.sent_at(sender.stamp));
  if (plan_.repeats && sender.stamp.number % kOneRepeatedIn == 0) return submit(sender, loop_.now() + plan_.timeout);
  release(sender);
}

void Load::end_rest(Sender& sender) {
  if (plan_.repeats && wants_more()) return submit(sender, loop_.now() + plan_.timeout);
  release(sender);
}

void Load::note_refusal(const http::Outcome& outcome) {
  refused_since_ = std::min(refused_since_, now());
  if (outcome) {
    const int status = outcome->status;
    const std::string_view first_line = trim(std::string_view(outcome->body).substr(0, outcome->body.find('\n')));
    last_refusal_ = fmt::format("status {}{}{}", status, first_line.empty() ? "" : ", ", printable(first_line));
    if (status / 100 == 2) last_refusal_ += " (a gateway answers 204; for a plain proxy, add --proxy)";
    // A 413 may be for one size of a mix.
    refused_for_good_ = status < 500 && status != 408 && status != 413 && status != 429;
  } else {
    last_refusal_ = outcome.error().message;
  }
  const bool has_room = books_.refusals.size() < kRefusalKindsKept || books_.refusals.contains(last_refusal_);
  ++books_.refusals[has_room ? last_refusal_ : "other causes"];
}

void Load::release(Sender& sender) {
  idle_.push_back(&sender);
  send_due();
}

void Load::set_alarm(Instant due, Duration wait) {
  if (alarm_due_ == due) return;
  alarm_due_ = due;
  itimerspec setting{};
  setting.it_value = {wait / 1s, wait % 1s / 1ns};
  SAFEGATE_CHECK(::timerfd_settime(alarm_.get(), 0, &setting, nullptr) == 0);
}

}  // namespace safegate::bench
