#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "engine/intake.h"
#include "http/url.h"
#include "message/content.h"

// Turns a request's headers into a message's content and options. Each HttpIntake owns one SubmissionReader, and only
// that shard's thread may call it.
namespace safegate::inputs {

enum class IntakeKind : uint8_t { http_safe, named_input, verified_input };

// The origins that a sender chose, for the address policy to check. Either may be null.
struct ChosenOrigins {
  std::shared_ptr<const http::Origin> target;
  std::shared_ptr<const http::Origin> callback;
};

// The options that a sender asked for. The dedup claim in `enqueue_options` is made later, from `dedup_key`.
struct SubmitOptions {
  engine::EnqueueOptions enqueue_options;
  std::string_view dedup_key;  // A view into the header block; empty if there is no key.
  // The caller sets this if the input has a `flow`, since the limits of a flow then need no X-SAFE-Flow.
  bool input_names_flow = false;
};

// A named sender's `defaults`: a value for each row of safe_headers(), which is empty if there is none. The list may
// end early.
using HeaderDefaults = std::vector<std::string>;

// Reads the X-SAFE- headers of requests. It caches a bounded number of parsed origins and valid patterns.
class SubmissionReader {
 public:
  // Sets the content's headers, hops and, for http-safe, delivery. The error is the text of a 400, which quotes no
  // header's value.
  Result<ChosenOrigins> read(IntakeKind intake_kind, std::string_view header_block, Content& content,
                             SubmitOptions& submit_options, const HeaderDefaults& defaults = {});

  // The rows of safe_headers() call these two, to use the caches.
  Result<http::Url> parse_url(std::string_view text) { return urls_.parse(text); }
  Status check_pattern(std::string_view pattern);

 private:
  http::UrlCache urls_;
  std::unordered_set<std::string, TextHash, std::equal_to<>> good_patterns_;
  size_t pattern_bytes_ = 0;
};

}  // namespace safegate::inputs
