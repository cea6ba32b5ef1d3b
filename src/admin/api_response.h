#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "base/message_id.h"

// The admin API's responses, and the JSON envelope {"data", "error"} that most have. These are plain values and pure
// functions that any thread may use.
namespace safegate::admin {

// This JSON type keeps an object's names in the order in which they were added, which reads better.
using Json = nlohmann::ordered_json;

struct ApiResponse {
  int status = 200;
  std::string headers;  // Lines of the form "Name: value\r\n".
  std::string body;
  // The messages that a search shows, for the audit trail.
  std::vector<MessageId> listed = {};
};

// Bytes that are not UTF-8 become U+FFFD.
ApiResponse json_response(const Json& document, int status = 200);

// These three wrap their content in the envelope. An error's code follows from its status.
ApiResponse data_response(Json data, int status = 200);
ApiResponse list_response(Json items, const std::string& next = {});
ApiResponse errors_response(int status, const std::vector<std::string>& messages);
inline ApiResponse error_response(int status, const std::string& message) { return errors_response(status, {message}); }

// Lists the cluster's nodes that did not answer, in a header and in the envelope if there is one, so that the caller
// knows that the response may be incomplete.
void add_unanswered(const std::vector<std::string>& unanswered, ApiResponse& response);

}  // namespace safegate::admin
