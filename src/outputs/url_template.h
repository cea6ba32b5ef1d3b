#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/template.h"
#include "http/url.h"

namespace safegate::outputs {

// An http or https URL with values of the message in it. A value stays within the part of the URL where it was put: it
// cannot end the host, add a path segment or begin a query. It never changes, so any thread may use it.
class UrlTemplate {
 public:
  static constexpr size_t kMaxSize = 64 * 1024;

  // Either one property alone, or text that begins with the scheme. No error quotes any of the URL.
  static Result<UrlTemplate> parse(const config::Template& source);

  Result<http::Url> resolve(const config::Template::Lookup& lookup, http::UrlCache& urls) const;

  // Null if it depends on the message.
  const http::Url* constant() const { return constant_ ? &*constant_ : nullptr; }
  // Null if the message has a say in the host or port.
  const http::Origin* fixed_origin() const { return fixed_origin_.get(); }

 private:
  enum class Zone : uint8_t { whole, userinfo, host, path, query };
  struct Piece {
    config::Template::Part part;
    Zone zone;
  };

  void place(const std::vector<config::Template::Part>& parts);
  Result<std::string> expand(const config::Template::Lookup& lookup) const;

  std::vector<Piece> pieces_;
  std::optional<http::Url> constant_;
  std::shared_ptr<const http::Origin> fixed_origin_;
};

}  // namespace safegate::outputs
