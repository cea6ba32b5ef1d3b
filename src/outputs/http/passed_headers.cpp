#include "outputs/http/passed_headers.h"

#include <fnmatch.h>

#include <algorithm>

#include "base/text.h"
#include "http/headers.h"
#include "http/webhook_signature.h"
#include "message/body_headers.h"
#include "message/properties.h"
#include "outputs/http/http_settings.h"

namespace safegate::outputs {
namespace {

// A receiver may be another gateway, which would obey an X-SAFE- header.
bool is_never_passed(std::string_view name) {
  return is_written_by_gateway(name) || starts_with_ignoring_case(name, "X-SAFE-");
}

}  // namespace

PassedHeaders PassedHeaders::read(const config::Value& value, bool output_signs) {
  PassedHeaders passed;
  passed.output_signs_ = output_signs;
  for (const config::Value& element : value.list()) {
    const std::optional<std::string> text = element.text();
    if (!text) continue;
    std::string glob = to_lower(trim(*text));
    if (glob.empty() || !std::ranges::all_of(glob, [](char c) { return c == '?' || http::is_token_character(c); })) {
      element.report_error(R"(expected one header's name, in which * and ? are wildcards, such as "x-github-*")");
    } else if (is_never_passed(glob)) {
      element.report_error("this header is the gateway's own, and is never passed on; leave it out");
    }
    passed.globs_.push_back(std::move(glob));
  }
  return passed;
}

bool PassedHeaders::passes(std::string_view name) const {
  const std::string lower = to_lower(name);
  // A credential was meant for the gateway or its proxy, so only its full name passes it on.
  const bool is_credential = lower == "authorization" || lower == "cookie";
  const bool matches = std::ranges::any_of(globs_, [&](const std::string& glob) {
    return is_credential ? glob == lower : fnmatch(glob.c_str(), lower.c_str(), 0) == 0;
  });
  // The output sends the trace context as a pair, and the headers of whichever body it ends up with.
  const bool is_sent_anyway = lower == "traceparent" || lower == "tracestate" || is_body_header(name);
  return matches && http::is_token(name) && !is_never_passed(name) && !is_sent_anyway &&
         !(output_signs_ && http::is_signature_header(name));
}

Status PassedHeaders::append_to(std::string& block, const Copy& copy) const {
  if (globs_.empty()) return Ok{};
  const auto append_unless_in = [&](size_t earlier, std::string_view name, std::string_view value) -> Status {
    if (!passes(name) || http::find_header(std::string_view(block).substr(0, earlier), name)) return Ok{};
    return append_checked(block, name, value);
  };
  // A property that a script has set overrides the header that arrived, so it goes first.
  const size_t own_size = block.size();
  for (const Property& property : copy.properties) {
    if (!property.name.starts_with(kHeaderPropertyPrefix)) continue;
    const std::string_view name = std::string_view(property.name).substr(kHeaderPropertyPrefix.size());
    if (const Status added = append_unless_in(own_size, name, property.value); !added) return added;
  }
  const size_t size_with_properties = block.size();
  for (const http::Header& header : http::Headers(copy.content->headers)) {
    if (const Status added = append_unless_in(size_with_properties, header.name, header.value); !added) return added;
  }
  return Ok{};
}

}  // namespace safegate::outputs
