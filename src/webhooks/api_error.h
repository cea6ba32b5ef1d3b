#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace safegate::webhooks {

// Why a call is refused. Any check deep inside a call can end it, so this is thrown, and is caught where the call
// began. It is a plain value that any thread may use.
class ApiError : public std::runtime_error {
 public:
  ApiError(int status, const std::string& detail) : std::runtime_error(detail), status_(status) {}

  // A field that is wrong. `location` is its place with slashes between the steps, such as body/url or query/limit.
  static ApiError invalid(std::string location, const std::string& detail);
  static ApiError not_found(std::string_view thing);

  int status() const { return status_; }
  // Returns the answer's body, in the shape that Svix's libraries expect.
  std::string json() const;

 private:
  int status_;
  std::string location_;
};

}  // namespace safegate::webhooks
