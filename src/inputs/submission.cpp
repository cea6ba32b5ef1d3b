#include "inputs/submission.h"

#include <fmt/core.h>

#include <array>
#include <vector>

#include "base/regex.h"
#include "base/units.h"
#include "http/headers.h"
#include "inputs/safe_headers.h"

namespace safegate::inputs {
namespace {

constexpr size_t kMaxPatterns = 1024;
constexpr size_t kMaxPatternBytes = 256 * kKiB;
constexpr size_t kLongestQuotedName = 80;

// The value that a request gives for one row of safe_headers().
struct GivenHeader {
  std::string_view value;
  bool present = false;
  bool differs = false;
};
using GivenHeaders = std::array<GivenHeader, kMaxSafeHeaders>;

bool takes(IntakeKind intake_kind, const SafeHeader& row) {
  return intake_kind == IntakeKind::http_safe || !row.http_safe_only;
}

const SafeHeader* row_named(std::string_view name) {
  for (const SafeHeader& row : safe_headers()) {
    // Most senders spell a name as the table does, and comparing bytes is several times quicker.
    if (name.size() == row.name.size() && (name == row.name || equal_ignoring_case(name, row.name))) return &row;
  }
  return nullptr;
}

Error unknown_header(std::string_view name) {
  name = name.substr(0, kLongestQuotedName);
  std::vector<std::string_view> names;
  for (const SafeHeader& row : safe_headers()) names.push_back(row.name);
  return {fmt::format("Unknown header: {} (did you mean {}?)\n", printable(name), nearest_name(name, names))};
}

Error invalid_value(const SafeHeader& row, std::string_view why) {
  return {fmt::format("Invalid value for header: {} ({})\n", row.name, why)};
}

bool is_rebuilt(std::string_view name) {
  return equal_ignoring_case(name, "host") || equal_ignoring_case(name, "content-length") ||
         equal_ignoring_case(name, "expect");
}

bool names_other_headers(const http::Header& header) {
  return equal_ignoring_case(header.name, "connection") && !equal_ignoring_case(header.value, "keep-alive") &&
         !equal_ignoring_case(header.value, "close");
}

void drop_headers_named_by_connection(std::string_view block, std::string& kept) {
  const http::HopHeaders hop(block);
  std::string rest;
  for (const http::Header& header : http::Headers(kept)) {
    if (is_rebuilt(header.name) || !hop.contains(header.name)) rest.append(header.line);
  }
  kept = std::move(rest);
}

// Sorts the lines of a block into those that are for the gateway and those that stay with the message.
Status sort_headers(IntakeKind intake_kind, std::string_view block, GivenHeaders& given, std::string& kept) {
  bool connection_names_some = false;
  for (const http::Header& header : http::Headers(block)) {
    bool keep = intake_kind != IntakeKind::http_safe;
    if (!starts_with_ignoring_case(header.name, kSafePrefix)) {
      keep = (keep || !is_rebuilt(header.name)) && !http::is_hop_by_hop(header.name);
      connection_names_some = connection_names_some || names_other_headers(header);
    } else if (intake_kind == IntakeKind::verified_input && !equal_ignoring_case(header.name, "X-SAFE-Hops")) {
      // No signature covers these headers. The count of hops stays, since it can only have a request refused.
      continue;
    } else if (const SafeHeader* row = row_named(header.name)) {
      if (!takes(intake_kind, *row)) return invalid_value(*row, "only /http-safe/in takes it; here the routes decide");
      GivenHeader& slot = given[row - safe_headers().data()];
      slot = {header.value, true, slot.differs || (slot.present && slot.value != header.value)};
      keep = keep && row->name != kTokenHeader;
    } else if (!is_sent_by_gateway(header.name)) {
      return unknown_header(header.name);
    }
    if (!keep) continue;
    if (kept.empty()) kept.reserve(block.data() + block.size() - header.line.data());
    kept.append(header.line);
  }
  if (connection_names_some) drop_headers_named_by_connection(block, kept);
  return Ok{};
}

Status read_value(const SafeHeader& row, std::string_view value, PartialSubmission& submission) {
  return value.empty() ? Error{"it is empty"} : row.read(value, submission);
}

Status read_repeats(const SafeHeader& row, std::string_view block, PartialSubmission& submission) {
  if (!row.repeats) return Error{"it is given more than once, with different values"};
  for (const http::Header& header : http::Headers(block)) {
    if (!equal_ignoring_case(header.name, row.name)) continue;
    if (const Status status = read_value(row, header.value, submission); !status) return status;
  }
  return Ok{};
}

}  // namespace

Result<ChosenOrigins> SubmissionReader::read(IntakeKind intake_kind, std::string_view header_block, Content& content,
                                             SubmitOptions& submit_options, const HeaderDefaults& defaults) {
  GivenHeaders given;
  if (const Status sorted = sort_headers(intake_kind, header_block, given, content.headers); !sorted)
    return sorted.error();
  if (intake_kind == IntakeKind::http_safe) content.delivery.emplace();

  using Presence = SafeHeader::Presence;
  PartialSubmission submission{*this, content, submit_options};
  size_t next = 0;
  for (const SafeHeader& row : safe_headers()) {
    const size_t index = next++;
    if (!takes(intake_kind, row)) continue;
    GivenHeader& slot = given[index];
    submission.reads_default = !slot.present && index < defaults.size() && !defaults[index].empty() &&
                               (!row.default_suits || row.default_suits(submission));
    if (submission.reads_default) slot = {defaults[index], true};
    const Presence presence = row.presence ? row.presence(submission) : Presence::optional;
    if (presence == Presence::ignored || (presence == Presence::optional && !slot.present)) continue;
    if (!slot.present && submission.takes_fallbacks) slot = {row.fallback, !row.fallback.empty()};
    if (!slot.present) return Error{fmt::format("Missing mandatory header: {} ({})\n", row.name, row.why_mandatory)};
    const Status status =
        slot.differs ? read_repeats(row, header_block, submission) : read_value(row, slot.value, submission);
    if (!status)
      return invalid_value(row, (submission.reads_default ? "the sender's default does not suit this request: " : "") +
                                    status.error().message);
  }
  return std::move(submission.origins);
}

Status SubmissionReader::check_pattern(std::string_view pattern) {
  if (good_patterns_.contains(pattern)) return Ok{};
  if (const Result<Regex> regex = Regex::compile(pattern); !regex) return regex.error();
  if (good_patterns_.size() == kMaxPatterns || pattern_bytes_ > kMaxPatternBytes) {
    good_patterns_.clear();
    pattern_bytes_ = 0;
  }
  good_patterns_.emplace(pattern);
  pattern_bytes_ += pattern.size();
  return Ok{};
}

}  // namespace safegate::inputs
