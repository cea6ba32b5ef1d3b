#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

// JSON as the API writes it. Any thread may call.
namespace safegate::webhooks {

using Json = nlohmann::json;

inline constexpr std::string_view kJsonContentType = "Content-Type: application/json\r\n";

// Gives null for an empty text, an empty list or zero.
template <typename Value>
Json or_null(const Value& value) {
  return value == Value() ? Json() : Json(value);
}

// A receiver's answer need not be UTF-8, so bad bytes are replaced.
inline std::string text_of(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

// Joins the members of two JSON objects, neither of them empty. A payload thus keeps its bytes, and is never a tree.
inline std::string joined(std::string object, std::string_view other) {
  object.back() = ',';
  return object.append(other.substr(1));
}

}  // namespace safegate::webhooks
