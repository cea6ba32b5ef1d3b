#include "bench/target.h"

#include <algorithm>

#include "bench/webhook_paths.h"
#include "http/headers.h"

namespace safegate::bench {
namespace {

bool belongs_to(const TrafficState& traffic_state, const MessageStamp& stamp) {
  return stamp.run == traffic_state.run && traffic_state.tracker.issued(stamp.number);
}

}  // namespace

Target::Target(net::Loop& loop, ReservedPort port, net::TlsContext::Shared tls, const Workload& workload,
               TrafficState& traffic_state)
    : loop_(loop),
      workload_(workload),
      traffic_state_(traffic_state),
      endpoint_(
          loop, std::move(port),
          [this](const http::Request& request, http::RequestId request_id) { serve(request, request_id); },
          std::move(tls)) {}

void Target::close() {
  endpoint_.close();
  delayed_.clear();
  waiting_by_host_.clear();
  next_answer_.cancel();
}

void Target::serve(const http::Request& request, http::RequestId request_id) {
  const int status = record(request);
  // The callback must bring this reply back.
  const std::string_view reply =
      std::string_view(request.body).substr(0, workload_.callbacks ? MessageStamp::kSize : 0);
  if (workload_.delay == Duration::zero()) {
    endpoint_.respond(request_id, status, reply);
    return;
  }
  uint64_t& waiting = waiting_by_host_[std::string(http::find_header(request.headers, "Host").value_or(""))];
  peak_concurrency_ = std::max(peak_concurrency_, ++waiting);
  delayed_.push_back({now() + workload_.delay, request_id, status, std::string(reply), &waiting});
  if (!next_answer_.armed()) loop_.timers().set(next_answer_, delayed_.front().due);
}

int Target::record(const http::Request& request) {
  std::optional<MessageStamp> stamp = traffic_state_.bodies.stamp_of(request.body);
  const bool right_line =
      request.method == workload_.method && (workload_.target_path.empty() || request.target == workload_.target_path);
  if (!stamp && right_line) {
    traffic_state_.tracker.alter_unknown();
    return 200;
  }
  if (!stamp || !belongs_to(traffic_state_, *stamp)) {
    // A 200 lets the gateway finish what an earlier run left behind.
    ++traffic_state_.strays;
    return 200;
  }
  const bool is_intact = right_line && traffic_state_.bodies.intact(*stamp, request.body);
  if (workload_.protocol == Protocol::webhooks) {
    const std::optional<uint64_t> endpoint = endpoint_at(request.target, workload_, *stamp);
    if (!endpoint) {
      traffic_state_.tracker.alter(stamp->number);
      return 200;
    }
    stamp->number += *endpoint;
  }
  if (!is_intact) traffic_state_.tracker.alter(stamp->number);
  if (workload_.repeats) traffic_state_.tracker.name(stamp->number, correlation_id(request.headers));

  const Instant time = now();
  const bool fails = workload_.fail_share > 0 && std::bernoulli_distribution(workload_.fail_share)(random_);
  if (workload_.times_attempts) time_attempt(*stamp, time, fails);
  if (fails) {
    ++traffic_state_.failed_attempts;
    const auto attempt = parse_unsigned(http::find_header(request.headers, "X-SAFE-Attempt").value_or(""));
    if (workload_.protocol == Protocol::http_safe && attempt > workload_.retries)
      traffic_state_.tracker.give_up(stamp->number);
    traffic_state_.last_progress = time;
    return workload_.fail_status;
  }
  if (traffic_state_.tracker.deliver(stamp->number)) {
    if (traffic_state_.to_deliver.count() == 0) traffic_state_.first_delivery = time;
    traffic_state_.to_deliver.record(time - traffic_state_.sent_at(*stamp));
    traffic_state_.last_delivery = traffic_state_.last_progress = time;
  }
  return 200;
}

void Target::time_attempt(const MessageStamp& stamp, Instant time, bool fails) {
  if (const auto due = retry_due_.extract(stamp.number)) {
    traffic_state_.retry_lateness.record(std::max(time - due.mapped(), Duration::zero()));
  } else {
    traffic_state_.to_first_attempt.record(time - traffic_state_.sent_at(stamp));
  }
  if (fails) retry_due_[stamp.number] = time + workload_.retry_interval;
}

void Target::answer_due() {
  const Instant time = now();
  for (; !delayed_.empty() && delayed_.front().due <= time; delayed_.pop_front()) {
    const DelayedResponse& answer = delayed_.front();
    --*answer.waiting;
    endpoint_.respond(answer.request_id, answer.status, answer.reply);
  }
  if (!delayed_.empty()) loop_.timers().set(next_answer_, delayed_.front().due);
}

CallbackReceiver::CallbackReceiver(net::Loop& loop, ReservedPort port, TrafficState& traffic_state)
    : traffic_state_(traffic_state),
      endpoint_(loop, std::move(port), [this](const http::Request& request, http::RequestId request_id) {
        record(request);
        endpoint_.respond(request_id, 204);
      }) {}

void CallbackReceiver::record(const http::Request& request) {
  const std::string_view stamp_text =
      request.target.starts_with(kPath) ? std::string_view(request.target).substr(kPath.size()) : std::string_view();
  const std::optional<MessageStamp> stamp = MessageStamp::read(stamp_text);
  if (!stamp || !belongs_to(traffic_state_, *stamp)) {
    ++traffic_state_.strays;
    return;
  }

  const auto outcome = http::find_header(request.headers, "X-SAFE-Forward-Outcome");
  if (outcome == "failure") {
    traffic_state_.tracker.give_up(stamp->number);
  } else if (outcome != "success" || request.body != stamp_text) {
    traffic_state_.tracker.alter(stamp->number);
  }
  if (traffic_state_.tracker.call_back(stamp->number)) {
    traffic_state_.last_progress = now();
    traffic_state_.to_call_back.record(traffic_state_.last_progress - traffic_state_.sent_at(*stamp));
  }
}

}  // namespace safegate::bench
