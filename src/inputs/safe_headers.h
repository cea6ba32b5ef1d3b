#pragma once

#include <span>
#include <string_view>

#include "inputs/submission.h"

// The table of the X-SAFE- headers that a sender may set. It is constant, so any thread may read it.
namespace safegate::inputs {

inline constexpr std::string_view kSafePrefix = "X-SAFE-";
inline constexpr std::string_view kTokenHeader = "X-SAFE-Token";

// A message while its headers are being read. It is a local of SubmissionReader::read().
struct PartialSubmission {
  SubmissionReader& reader;
  Content& content;
  SubmitOptions& submit_options;
  ChosenOrigins origins;
  bool has_delay = false;
  // The value that is being read is a sender's default.
  bool reads_default = false;
  bool takes_fallbacks = false;
};

// One X-SAFE- header that a sender may set. A new header is one more row of the table.
struct SafeHeader {
  enum class Presence : uint8_t { optional, mandatory, ignored };

  std::string_view name;
  bool http_safe_only;
  // Parses the header's value, which is never empty. The error is a clause that says what would be right.
  Status (*read)(std::string_view value, PartialSubmission& submission);
  // Says whether this request needs the header. It is null for a header that is always optional.
  Presence (*presence)(const PartialSubmission& submission) = nullptr;
  std::string_view why_mandatory;
  // With X-SAFE-Fallbacks, this is the value of a mandatory header that neither the request nor its sender gives.
  std::string_view fallback;
  // The header may have several different values, and each is read, in order.
  bool repeats = false;
  // Says whether a sender's default suits this request, which lacks the header. It is null if a default always does.
  bool (*default_suits)(const PartialSubmission& submission) = nullptr;
  // Why the header can have no default. It is empty if it can have one.
  std::string_view why_no_default;
};

inline constexpr size_t kMaxSafeHeaders = 24;

// Returns the rows in the order in which they are read, so a row may depend on those above it.
std::span<const SafeHeader> safe_headers();

// Makes `value` the default of the header `name`, which may lack the prefix. The error says what would be right, and
// does not quote the value.
Status set_default(HeaderDefaults& defaults, std::string_view name, std::string_view value);

// Reports whether the gateway itself sends this header. Intake tolerates those, so that one gateway's delivery or
// callback can be submitted to another.
bool is_sent_by_gateway(std::string_view name);

}  // namespace safegate::inputs
