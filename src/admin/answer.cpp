#include "admin/answer.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "http/headers.h"
#include "http/messages.h"

namespace safegate::admin {

Answer json_answer(const Json& document, int status) {
  return {status, "Content-Type: application/json\r\n",
          document.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n'};
}

Answer data_answer(Json data, int status) {
  return json_answer({{"data", std::move(data)}, {"error", nullptr}}, status);
}

Answer list_answer(Json items, const std::string& next) {
  return json_answer({{"data", std::move(items)}, {"error", nullptr}, {"next", next.empty() ? Json() : Json(next)}});
}

Answer errors_answer(int status, const std::vector<std::string>& messages) {
  std::string code = to_lower(http::reason_phrase(status));
  std::ranges::replace(code, ' ', '_');
  return json_answer({{"data", nullptr}, {"error", {{"code", code}, {"messages", messages}}}}, status);
}

void add_unanswered(const std::vector<std::string>& unanswered, Answer& answer) {
  if (unanswered.empty()) return;
  if (http::find_header(answer.headers, "Content-Type") == "application/json") {
    Json envelope = Json::parse(answer.body);
    envelope["unanswered"] = unanswered;
    answer.body = json_answer(envelope).body;
  }
  answer.headers += fmt::format("X-SAFE-Unanswered: {}\r\n", fmt::join(unanswered, ", "));
}

}  // namespace safegate::admin
