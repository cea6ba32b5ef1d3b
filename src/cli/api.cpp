#include "cli/api.h"

#include <fmt/core.h>

#include "http/headers.h"
#include "http/url.h"

namespace safegate::cli {

Api::Api(const Whereabouts& gateway) : web_(gateway.admin()), token_(gateway.admin_token()) {}

Json Api::envelope_of(const WebAnswer& answer) const {
  Json envelope = Json::parse(answer.body, nullptr, false);
  if (envelope.is_object() && envelope.contains("data") && envelope.contains("error")) return envelope;
  throw Failure(fmt::format("{} answered {}, and not as the admin API does: {}\nCheck that it is the admin listener.",
                            url(), answer.status,
                            trim(answer.body.substr(0, std::min<size_t>(answer.body.find('\n'), 200)))));
}

WebAnswer Api::exchange(WebRequest request) {
  request.path.insert(0, "/api");
  request.headers.push_back("Authorization: Bearer " + token_.text);
  if (request.body) request.headers.emplace_back("Content-Type: application/json");
  WebAnswer answer = web_.exchange(request);
  if (const auto silent = http::find_header(answer.headers, "X-SAFE-Unanswered"); silent && *silent != unanswered_) {
    unanswered_ = *silent;
    fmt::print(stderr, "safegate: this may be incomplete: no answer from {}\n", printable(unanswered_));
  }
  if (answer.status / 100 == 2) return answer;

  const Json envelope = envelope_of(answer);
  if (answer.status == 401) {
    throw Refusal(fmt::format("the gateway at {} does not know the token from {}\nGive this command that gateway's "
                              "--data or --config, or set SAFEGATE_ADMIN_TOKEN to one of its tokens.",
                              url(), token_.source),
                  answer.status);
  }
  std::string text;
  for (const Json& message : envelope.at("error").at("messages")) {
    text.append(text.empty() ? "" : "\n").append(message.get<std::string>());
  }
  throw Refusal(text, answer.status);
}

Json Api::call(const std::string& method, const std::string& path, const Json& body) {
  const WebAnswer answer = exchange(
      {.method = method, .path = path, .body = body.is_null() ? std::nullopt : std::optional(json_text(body))});
  return answer.status == 204 ? Json() : envelope_of(answer).at("data");
}

void Api::each(const std::string& path, const std::function<bool(Json&)>& visit) {
  for (std::string page = path;;) {
    Json envelope = envelope_of(exchange({.path = page}));
    for (Json& item : envelope.at("data")) {
      if (!visit(item)) return;
    }
    if (envelope["next"].is_null()) return;
    page = fmt::format("{}{}cursor={}", path, path.find('?') == path.npos ? '?' : '&',
                       http::percent_encode(envelope["next"].get<std::string>()));
  }
}

Json Api::list(const std::string& path) {
  Json items = Json::array();
  each(path, [&](Json& item) {
    items.push_back(std::move(item));
    return true;
  });
  return items;
}

std::string segment(std::string_view text) {
  if (trim(text).empty()) throw Mistake("an argument is empty; is a shell variable unset?");
  return '/' + http::percent_encode(text);
}

std::string json_text(const Json& body) {
  try {
    return body.dump();
  } catch (const Json::type_error&) {
    throw Mistake("an argument is not UTF-8 text");
  }
}

}  // namespace safegate::cli
