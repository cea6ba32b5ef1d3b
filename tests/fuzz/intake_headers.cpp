// Any header block is either refused with a reason, or gives a message that can be sent on and holds no token. None
// passes for a signature.
#include <string>

#include "base/check.h"
#include "base/regex.h"
#include "http/headers.h"
#include "http/webhook_signature.h"
#include "inputs/submission.h"

namespace {

using namespace safegate;

void check_delivery(const DeliveryInstructions& delivery, const inputs::ChosenOrigins& origins) {
  const Result<http::Url> target = http::parse_url(delivery.target);
  SAFEGATE_CHECK(target && target->origin->text == delivery.origin && origins.target->text == delivery.origin);
  SAFEGATE_CHECK(delivery.callback.empty() == !origins.callback);
  SAFEGATE_CHECK(!delivery.accept.empty() && Regex::compile(delivery.accept));
  SAFEGATE_CHECK(delivery.retry.max == 0 || (delivery.retry.interval >= 10ms && delivery.retry.interval <= 24h));
  SAFEGATE_CHECK(delivery.timeout > 0s && delivery.timeout <= 24h);
}

void check_intake_kind(inputs::IntakeKind intake_kind, const std::string& block) {
  Content content;
  inputs::SubmitOptions submit_options;
  const Result<inputs::ChosenOrigins> origins =
      inputs::SubmissionReader().read(intake_kind, block, content, submit_options);
  if (!origins) {
    const std::string& fault = origins.error().message;
    SAFEGATE_CHECK(fault.starts_with("Missing mandatory header: X-SAFE-") ||
                   fault.starts_with("Invalid value for header: X-SAFE-") || fault.starts_with("Unknown header: "));
    return;
  }
  SAFEGATE_CHECK(submit_options.enqueue_options.delay >= 0s &&
                 submit_options.enqueue_options.delay < submit_options.enqueue_options.expires_in.value_or(366 * 24h));
  const bool http_safe = intake_kind == inputs::IntakeKind::http_safe;
  SAFEGATE_CHECK(content.delivery.has_value() == http_safe);
  if (intake_kind == inputs::IntakeKind::verified_input) {
    const engine::EnqueueOptions& options = submit_options.enqueue_options;
    SAFEGATE_CHECK(options.delay == 0s && !options.expires_in && options.order_key.empty());
    SAFEGATE_CHECK(options.owner.flow.empty() && submit_options.dedup_key.empty());
  }
  if (http_safe) check_delivery(*content.delivery, *origins);
  const http::HopHeaders hop(block);
  for (const http::Header& header : http::Headers(content.headers)) {
    SAFEGATE_CHECK(block.find(header.line) != std::string::npos);
    SAFEGATE_CHECK(!http::is_hop_by_hop(header.name) && !equal_ignoring_case(header.name, "X-SAFE-Token"));
    SAFEGATE_CHECK(!equal_ignoring_case(header.name, "X-SAFE-Sign-Secret"));
    SAFEGATE_CHECK(!http_safe || !(hop.contains(header.name) || starts_with_ignoring_case(header.name, "X-SAFE-")));
  }
}

void check_signatures(const std::string& block) {
  using enum http::SignatureScheme::Kind;
  for (const auto kind : {standard, stripe, github, shopify, slack}) {
    const http::SigningKeys signing{http::SignatureScheme::of(kind), {"a key that no input knows"}};
    SAFEGATE_CHECK(!http::ShownSignature::read(signing.scheme, block).is_made_with(signing, "body"));
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string block = std::string(data, data + size) + "\r\n";
  check_intake_kind(inputs::IntakeKind::http_safe, block);
  check_intake_kind(inputs::IntakeKind::named_input, block);
  check_intake_kind(inputs::IntakeKind::verified_input, block);
  check_signatures(block);
  return 0;
}
