#pragma once

#include <string_view>

#include "inputs/safe_headers.h"

// Parsers for the X-SAFE- headers that set a message's timing, order, deduplication, flow and signature. They keep no
// state, and run on the thread of the shard that has the request.
namespace safegate::inputs {

// These are the `read` functions of rows of safe_headers(), in the order in which they must be called.
Status read_delay(std::string_view value, PartialSubmission& submission);
Status read_not_before(std::string_view value, PartialSubmission& submission);
Status read_expires_in(std::string_view value, PartialSubmission& submission);
Status read_order_key(std::string_view value, PartialSubmission& submission);
Status read_dedup_key(std::string_view value, PartialSubmission& submission);
Status read_flow(std::string_view value, PartialSubmission& submission);
Status read_flow_concurrency(std::string_view value, PartialSubmission& submission);
Status read_flow_rate(std::string_view value, PartialSubmission& submission);
Status read_sign_secrets(std::string_view value, PartialSubmission& submission);

// Reports whether the request or its input names a flow.
bool has_flow(const PartialSubmission& submission);

// Makes the dedup claim for a message, whose content must be complete. It is scoped to the sender's name or, if there
// is none, to the token. Claims are stored, so the way in which one is worked out must not change.
engine::DedupClaim claim_for(const SubmitOptions& submit_options, std::string_view token, const Content& content,
                             Duration window);

}  // namespace safegate::inputs
