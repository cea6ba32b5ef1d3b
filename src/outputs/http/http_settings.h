#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/table.h"
#include "config/template.h"
#include "http/webhook_signature.h"
#include "outputs/common/outcomes.h"
#include "outputs/common/timeouts.h"
#include "outputs/http/passed_headers.h"
#include "outputs/http/soap.h"
#include "outputs/http/url_template.h"

namespace safegate::outputs {

// Returns the method in upper case.
Result<std::string> parse_method(std::string_view text);
bool is_written_by_gateway(std::string_view header);
// Adds a line to a header block, unless the value is unfit for one.
Status append_checked(std::string& block, std::string_view name, std::string_view value);

// The parsed table of an http output. The output's factory owns it; it never changes, so any thread may read it.
struct HttpSettings {
  struct Header {
    std::string name;
    config::Template value;
  };

  // Records any mistake in the table's document, after which the result must not be used.
  static HttpSettings read(const config::Table& table, const config::Component& output);

  UrlTemplate url;
  config::DynamicValue<std::string> method;
  std::string constant_headers;  // A header block.
  std::vector<Header> message_headers;
  PassedHeaders passed_headers;
  std::optional<http::SigningKeys> sign;
  std::optional<config::Template> body;  // Empty if the message's own body is sent.
  std::optional<Soap> soap;
  std::optional<Regex> accept;

  config::DynamicValue<Kind> on_4xx;
  config::DynamicValue<Kind> on_5xx;
  config::DynamicValue<Kind> dynamic_connection_failed;
  Timeouts timeouts;
  config::RetrySettings retry;
};

// Whether an operator may set a header of this name. If not, it records the mistake at `value`.
bool check_header_name(std::string_view name, const config::Value& value);

}  // namespace safegate::outputs
