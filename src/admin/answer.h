#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

namespace safegate::admin {

// It keeps names in the order in which they were added, which reads better.
using Json = nlohmann::ordered_json;

struct Answer {
  int status = 200;
  std::string headers;  // A header block.
  std::string body;
};

// Bytes that are not UTF-8 become U+FFFD.
Answer json_answer(const Json& document, int status = 200);

// These three are in the envelope. An error's code follows from its status.
Answer data_answer(Json data, int status = 200);
Answer list_answer(Json items, const std::string& next = {});
Answer errors_answer(int status, const std::vector<std::string>& messages);
inline Answer error_answer(int status, const std::string& message) { return errors_answer(status, {message}); }

// Says in a header, and in the envelope if there is one, that the answer lacks what these know.
void add_unanswered(const std::vector<std::string>& unanswered, Answer& answer);

}  // namespace safegate::admin
