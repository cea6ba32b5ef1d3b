#pragma once

#include <string>
#include <string_view>

#include "base/json_fields.h"
#include "base/result.h"
#include "http/messages.h"

namespace safegate::inputs {

// Where a request has the id by which a repeat of its event is known. It is a plain value that any thread may use.
class EventIdSource {
 public:
  // Parses an input's `dedup`: a JSON Pointer, a property that a request has on arrival, or "body".
  static Result<EventIdSource> parse(std::string_view text);

  // Returns an empty string if the request has no id.
  std::string find_in(const http::Request& request) const;

 private:
  enum class Kind : uint8_t { json, header, query, body };

  Kind kind_ = Kind::body;
  JsonPointer pointer_;
  std::string header_;
};

}  // namespace safegate::inputs
