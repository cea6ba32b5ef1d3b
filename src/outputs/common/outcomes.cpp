#include "outputs/common/outcomes.h"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>

#include "http/headers.h"
#include "message/body_headers.h"

namespace safegate::outputs {
namespace {

constexpr std::chrono::seconds kLongestRetryAfter = 24h;
constexpr size_t kLongestReason = 200;

}  // namespace

engine::Outcome unsendable(std::string detail) { return {.kind = Kind::message_error, .detail = std::move(detail)}; }

engine::Outcome cannot_send(const Error& error) {
  return unsendable(fmt::format("The message cannot be sent: {}.", error.message));
}

engine::Outcome denied(std::string detail) {
  return {.kind = Kind::message_error, .cause = Cause::target_denied, .detail = std::move(detail)};
}

engine::Outcome outcome_of(const net::ConnectionFailure& failure) {
  using Why = net::ConnectionFailure::Kind;
  if (failure.kind == Why::denied) return denied(failure.message);
  engine::Outcome outcome{.kind = Kind::connection_error, .detail = failure.message};
  outcome.timed_out = failure.timed_out() || failure.kind == Why::dropped;
  if (failure.kind == Why::unanswered) outcome.cause = Cause::no_reply;
  if (failure.kind == Why::no_descriptor || failure.kind == Why::dropped) outcome.kind = Kind::postponed;
  return outcome;
}

engine::Outcome outcome_of(const http::Response& response, Kind kind) {
  engine::Outcome outcome{.kind = kind, .status = static_cast<uint16_t>(response.status)};
  outcome.answer.assign(response.body, 0, engine::kAnswerKept);
  if (kind == Kind::sent && response.cut_request_short) {
    outcome.detail = "The receiver answered early and stopped reading, so the body was not wholly sent.";
  }
  if (kind == Kind::sent) return outcome;
  const std::string reason = printable(excerpt_of(response.reason, kLongestReason));
  outcome.detail = fmt::format("The receiver answered {}{}{}.", response.status, reason.empty() ? "" : " ", reason);
  if (kind == Kind::connection_error && (response.status == 429 || response.status == 503)) {
    outcome.retry_after =
        parse_retry_after(http::find_header(response.headers, "Retry-After").value_or(""), wall_now());
  }
  return outcome;
}

bool is_transient(int status) { return status == 408 || status == 429 || status / 100 == 5; }

Duration parse_retry_after(std::string_view value, WallTime now) {
  if (value.empty()) return {};
  if (value.find_first_not_of("0123456789") == value.npos) {
    return std::chrono::seconds(
        std::min<uint64_t>(parse_unsigned(value).value_or(UINT64_MAX), kLongestRetryAfter.count()));
  }
  const std::chrono::seconds date(curl_getdate(std::string(value).c_str(), nullptr));
  // Capped in seconds first, since a far date would overflow as microseconds.
  const auto latest = std::chrono::ceil<std::chrono::seconds>(now.time_since_epoch()) + kLongestRetryAfter;
  return std::clamp<Duration>(std::clamp(date, 0s, latest) - now.time_since_epoch(), 0s, kLongestRetryAfter);
}

Properties response_properties(const http::Response& response, bool with_body) {
  Properties properties;
  properties.reserve(with_body ? 3 : 2);
  properties.push_back({"ResponseCode", std::to_string(response.status), true});
  properties.push_back({"ResponseMessage", std::string(excerpt_of(response.reason, kLongestReason)), true});
  if (with_body) properties.push_back({"ResponseBody", std::string(excerpt_of(response.body, kBodyExcerpt)), true});
  return properties;
}

void take_reply(engine::Outcome& outcome, http::Response& response, const Arrival& arrival, uint64_t maximum) {
  outcome.reply = std::make_shared<Content>();
  Content& reply = *outcome.reply;
  reply.arrival = arrival;
  outcome.reply_truncated = response.truncated || response.doubtful || response.body.size() > maximum;
  const http::HopHeaders hop(response.headers);
  for (const http::Header& header : http::Headers(response.headers)) {
    if (hop.contains(header.name) || starts_with_ignoring_case(header.name, "X-SAFE-")) continue;
    if (outcome.reply_truncated && describes_bytes(header.name)) continue;
    // The answer to HEAD, and a 304, name the coding of a body that they leave out.
    if (response.body.empty() && equal_ignoring_case(header.name, "Content-Encoding")) continue;
    reply.headers.append(header.line);
  }
  reply.body = std::move(response.body);
  reply.body.resize(std::min<uint64_t>(reply.body.size(), maximum));
}

}  // namespace safegate::outputs
