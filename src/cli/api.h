#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <string>

#include "cli/command.h"
#include "cli/web.h"
#include "cli/whereabouts.h"

namespace safegate::cli {

using Json = nlohmann::ordered_json;

// The gateway has refused a call.
struct Refusal : Failure {
  Refusal(const std::string& text, int answered)
      : Failure(text, answered == 400 ? kMistakeExit : kFailureExit), status(answered) {}
  int status;
};

// The gateway's REST API. Paths start after /api. Every call throws a Failure unless it succeeds.
class Api {
 public:
  explicit Api(const Arguments& arguments) : Api(Whereabouts(arguments)) {}
  explicit Api(const Whereabouts& gateway);

  // These give the answer's `data`.
  Json get(const std::string& path) { return call("GET", path); }
  Json call(const std::string& method, const std::string& path, const Json& body = {});
  // The items of all pages.
  Json list(const std::string& path);

  // Visits a list's items until the visitor returns false. `path` may have a query.
  void each(const std::string& path, const std::function<bool(Json& item)>& visit);

  WebAnswer exchange(WebRequest request);

  const std::string& url() const { return web_.site().url; }
  const std::string& token() const { return token_.text; }

 private:
  Json envelope_of(const WebAnswer& answer) const;

  WebClient web_;
  Whereabouts::Token token_;
  // The nodes of a cluster that the user has been told of.
  std::string unanswered_;
};

// Text that a user gave, as one segment of a path. It throws if that is empty, which would name the whole list.
std::string segment(std::string_view text);

// Throws unless all its text is UTF-8.
std::string json_text(const Json& body);

}  // namespace safegate::cli
