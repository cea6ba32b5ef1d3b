#include "inputs/control_headers.h"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "base/digest.h"
#include "base/rate.h"
#include "base/units.h"
#include "config/scalars.h"
#include "engine/flow_name.h"
#include "http/webhook_signature.h"

namespace safegate::inputs {
namespace {

constexpr Duration kLongestDelay = 365 * 24h, kLongestLife = 2 * kLongestDelay;
constexpr size_t kLongestOrderKey = 256, kLongestDedupKey = 1024;
constexpr std::string_view kLimitNeedsFlow = "it limits a flow, so expected X-SAFE-Flow too";

Result<Duration> duration_within(std::string_view value, Duration minimum, Duration maximum) {
  const Result<Duration> duration = parse_duration(value);
  if (duration && *duration >= minimum && *duration <= maximum) return *duration;
  return Error{fmt::format("expected a duration with one unit, such as 250ms, 30s, 5m, 2h or 7d, from {} to {}",
                           format_duration(minimum), format_duration(maximum))};
}

Status check_key_size(std::string_view key, size_t maximum) {
  if (key.size() <= maximum) return Ok{};
  return Error{fmt::format("expected any text of 1 to {} bytes", maximum)};
}

}  // namespace

Status read_delay(std::string_view value, PartialSubmission& submission) {
  const Result<Duration> delay = duration_within(value, 0s, kLongestDelay);
  if (!delay) return delay.error();
  submission.submit_options.enqueue_options.delay = *delay;
  // A default gives way to X-SAFE-Not-Before.
  submission.has_delay = !submission.reads_default;
  return Ok{};
}

Status read_not_before(std::string_view value, PartialSubmission& submission) {
  if (submission.has_delay) return Error{"expected either this or X-SAFE-Delay, not both"};
  const std::optional<WallTime> time = parse_time(value);
  const WallTime present = wall_now();
  if (!time || *time - present > kLongestDelay) {
    return Error{"expected an RFC 3339 time such as 2026-01-31T09:30:00Z, or Unix seconds, at most 365d from now"};
  }
  submission.submit_options.enqueue_options.delay = std::max(*time, present) - present;
  return Ok{};
}

Status read_expires_in(std::string_view value, PartialSubmission& submission) {
  const Result<Duration> life = duration_within(value, 1ms, kLongestLife);
  if (!life) return life.error();
  if (*life <= submission.submit_options.enqueue_options.delay) {
    return Error{
        "it runs from intake, so expected a longer duration than the wait for X-SAFE-Delay or X-SAFE-Not-Before"};
  }
  submission.submit_options.enqueue_options.expires_in = *life;
  return Ok{};
}

Status read_order_key(std::string_view value, PartialSubmission& submission) {
  submission.submit_options.enqueue_options.order_key = value;
  return check_key_size(value, kLongestOrderKey);
}

Status read_dedup_key(std::string_view value, PartialSubmission& submission) {
  submission.submit_options.dedup_key = value;
  return check_key_size(value, kLongestDedupKey);
}

bool has_flow(const PartialSubmission& submission) {
  return submission.submit_options.input_names_flow || !submission.submit_options.enqueue_options.owner.flow.empty();
}

Status read_flow(std::string_view value, PartialSubmission& submission) {
  if (!engine::is_flow_name(value)) {
    return Error{
        fmt::format("expected a name of 1 to {} bytes of UTF-8, without control characters", kLongestFlowName)};
  }
  submission.submit_options.enqueue_options.owner.flow = value;
  return Ok{};
}

Status read_flow_concurrency(std::string_view value, PartialSubmission& submission) {
  if (!has_flow(submission)) return Error{std::string(kLimitNeedsFlow)};
  const Result<int64_t> limit = config::parse_integer_within(value, 1, config::kMaxConcurrency);
  if (!limit) return limit.error();
  submission.submit_options.enqueue_options.flow_limits.concurrency = static_cast<uint32_t>(*limit);
  return Ok{};
}

Status read_flow_rate(std::string_view value, PartialSubmission& submission) {
  if (!has_flow(submission)) return Error{std::string(kLimitNeedsFlow)};
  const Result<std::chrono::nanoseconds> spacing = parse_spacing(value);
  if (!spacing) return spacing.error();
  submission.submit_options.enqueue_options.flow_limits.spacing = *spacing == 0ns ? kLiftedSpacing : *spacing;
  return Ok{};
}

// Many clients join the repeats of a header with commas.
Status read_sign_secrets(std::string_view value, PartialSubmission& submission) {
  std::vector<std::string>& keys = submission.content.delivery->signing_keys;
  for (size_t start = 0; start <= value.size();) {
    if (keys.size() == http::kMaxSigningKeys) {
      return Error{fmt::format("expected at most {} secrets", http::kMaxSigningKeys)};
    }
    const size_t end = std::min(value.find(',', start), value.size());
    Result<std::string> key = http::parse_signing_secret(value.substr(start, end - start));
    if (!key) return key.error();
    keys.push_back(std::move(*key));
    start = end + 1;
  }
  return Ok{};
}

engine::DedupClaim claim_for(const SubmitOptions& submit_options, std::string_view token, const Content& content,
                             Duration window) {
  engine::DedupClaim claim{.window = window};
  const engine::EnqueueOptions& options = submit_options.enqueue_options;
  // The two lists differ in length, so no token has the keys of a name.
  const Digest key =
      options.owner.sender.empty()
          ? sha256_of_list({token, options.order_key, submit_options.dedup_key})
          : sha256_of_list({"sender", options.owner.sender, options.order_key, submit_options.dedup_key});
  std::memcpy(claim.key.data(), key.data(), sizeof claim.key);
  const std::string& target = content.delivery ? content.delivery->target : content.path;
  for (const std::string* part : {&content.method, &target, &content.body}) {
    claim.request_digest = XXH3_64bits_withSeed(part->data(), part->size(), claim.request_digest);
  }
  return claim;
}

}  // namespace safegate::inputs
