#include "inputs/event_id.h"

#include "base/text.h"
#include "http/headers.h"
#include "http/url.h"
#include "message/properties.h"

namespace safegate::inputs {

Result<EventIdSource> EventIdSource::parse(std::string_view text) {
  text = trim(text);
  EventIdSource source;
  if (text.starts_with('/')) {
    Result<JsonPointer> pointer = parse_json_pointer(text);
    if (!pointer) return pointer.error();
    source.kind_ = Kind::json;
    source.pointer_ = std::move(*pointer);
    return source;
  }
  // Other settings write a property as $name or ${name}.
  if (text.starts_with('$')) text.remove_prefix(1);
  if (text.starts_with('{') && text.ends_with('}')) text = text.substr(1, text.size() - 2);
  if (starts_with_ignoring_case(text, kHeaderPropertyPrefix) &&
      http::is_token(text.substr(kHeaderPropertyPrefix.size()))) {
    source.kind_ = Kind::header;
    source.header_ = text.substr(kHeaderPropertyPrefix.size());
  } else if (equal_ignoring_case(text, "http:query")) {
    source.kind_ = Kind::query;
  } else if (!equal_ignoring_case(text, "body")) {
    return Error{R"(expected a JSON Pointer such as "/id", "http:header:NAME", "http:query", "body" or false)"};
  }
  return source;
}

std::string EventIdSource::find_in(const http::Request& request) const {
  switch (kind_) {
    case Kind::json:
      return peek_json_field(request.body, pointer_).value_or("");
    case Kind::header:
      return std::string(http::find_header(request.headers, header_).value_or(""));
    case Kind::query:
      return std::string(http::query_of(request.target));
    default:
      return request.body;
  }
}

}  // namespace safegate::inputs
