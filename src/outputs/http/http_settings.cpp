#include "outputs/http/http_settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "config/retry_defaults.h"
#include "http/headers.h"
#include "http/signature_reader.h"
#include "outputs/common/dynamic_setting.h"
#include "outputs/common/error_kind.h"

namespace safegate::outputs {
namespace {

constexpr size_t kLongestHeaderValue = 64 * kKiB;

void read_header(const std::string& name, const config::Value& value, HttpSettings& settings) {
  std::optional<config::Template> text = config::read_secret_template(value);
  if (!text || !check_header_name(name, value)) return;
  if (settings.sign && settings.sign->scheme.replaces(name)) {
    return value.report_error("`sign` writes this header; leave it out");
  }
  if (!std::ranges::all_of(text->parts(), http::is_header_value, &config::Template::Part::text)) {
    return value.report_error("it has a line end or another control character; a header's value is one line");
  }
  if (text->is_constant()) return http::append_header(settings.constant_headers, name, text->constant());
  settings.message_headers.push_back({name, std::move(*text)});
}

}  // namespace

bool check_header_name(std::string_view name, const config::Value& value) {
  if (http::is_token(name) && !is_written_by_gateway(name)) return true;
  value.report_error(http::is_token(name) ? "this header is the gateway's to write; leave it out"
                                          : "not a header's name; use letters, digits and dashes");
  return false;
}

Status append_checked(std::string& block, std::string_view name, std::string_view value) {
  if (value.size() > kLongestHeaderValue) return Error{fmt::format("the header {} is longer than 64KiB", name)};
  if (!http::is_header_value(value)) {
    return Error{fmt::format("the header {} would have a line end or another control character", name)};
  }
  http::append_header(block, name, value);
  return Ok{};
}

Result<std::string> parse_method(std::string_view text) {
  std::string method(trim(text));
  if (!http::is_token(method)) return Error{"expected an HTTP method, such as \"POST\""};
  for (char& c : method) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
  return method;
}

bool is_written_by_gateway(std::string_view name) {
  return http::HopHeaders({}).contains(name) || equal_ignoring_case(name, "X-SAFE-Correlation-Id") ||
         equal_ignoring_case(name, "X-SAFE-Attempt") || equal_ignoring_case(name, "X-SAFE-Hops");
}

HttpSettings HttpSettings::read(const config::Table& table, const config::Component& output) {
  HttpSettings settings;
  const config::Value url = table["url"].required("\"https://api.example.com/orders\"");
  if (const std::optional<config::Template> source = config::read_secret_template(url)) {
    if (Result<UrlTemplate> parsed = UrlTemplate::parse(*source)) {
      settings.url = std::move(*parsed);
    } else {
      url.report_error(parsed.error().message);
    }
  }
  settings.method = read_dynamic<std::string>(table["method"], parse_method, "POST");
  settings.sign = http::read_signing_keys(table["sign"]);
  settings.passed_headers = PassedHeaders::read(table["pass_headers"], settings.sign.has_value());
  for (const auto& [name, values] : table["headers"].table().entries()) {
    for (const config::Value& value : values.list()) read_header(name, value, settings);
  }
  settings.body = config::read_template(table["body"]);
  if (settings.body && settings.body->parts().size() == 1 &&
      settings.body->parts()[0].kind == config::Template::Part::Kind::body) {
    settings.body.reset();
  }
  settings.soap = Soap::read(table["soap"]);
  if (settings.soap && settings.body && settings.body->is_constant()) {
    if (const Result<std::string> xml = settings.soap->wrap(settings.body->constant(), "UTF-8"); !xml) {
      table["body"].report_error(xml.error().message);
    }
  }
  settings.accept = table["accept"].regex().value_or(*Regex::compile("^2"));
  settings.on_4xx = read_dynamic(table["on_4xx"], parse_error_kind, Kind::message_error);
  settings.on_5xx = read_dynamic(table["on_5xx"], parse_error_kind, Kind::connection_error);
  settings.dynamic_connection_failed =
      read_dynamic(table["dynamic_connection_failed"], parse_error_kind, Kind::connection_error);
  settings.timeouts = Timeouts::read(table, output);
  settings.retry = config::read_retry(table["retry"], config::default_retry(table, output));
  return settings;
}

}  // namespace safegate::outputs
