#include "webhooks/api_error.h"

#include <fmt/core.h>

#include "base/json_fields.h"

namespace safegate::webhooks {
namespace {

std::string_view error_code_for(int status) {
  switch (status) {
    case 401:
      return "authentication_failed";
    case 403:
      return "insufficient_access";
    case 404:
      return "not_found";
    case 405:
      return "method_not_allowed";
    case 409:
      return "conflict";
    case 413:
      return "payload_too_large";
    case 429:
      return "too_many_requests";
    case 501:
      return "not_implemented";
    default:
      return status < 500 ? "bad_request" : "server_error";
  }
}

}  // namespace

ApiError ApiError::invalid(std::string location, const std::string& detail) {
  ApiError error(422, detail);
  error.location_ = std::move(location);
  return error;
}

ApiError ApiError::not_found(std::string_view thing) { return {404, fmt::format("There is no such {}.", thing)}; }

std::string ApiError::json() const {
  if (location_.empty())
    return fmt::format(R"({{"code":"{}","detail":{}}})", error_code_for(status_), json_string(what()));
  std::string steps;
  for (size_t from = 0; from < location_.size();) {
    const std::string step = location_.substr(from, location_.find('/', from) - from);
    steps.append(from == 0 ? "" : ",").append(json_string(step));
    from += step.size() + 1;
  }
  return fmt::format(R"({{"detail":[{{"loc":[{}],"msg":{},"type":"value_error"}}]}})", steps, json_string(what()));
}

}  // namespace safegate::webhooks
