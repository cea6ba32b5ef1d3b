#include "app/destination_reader.h"

#include <fmt/format.h>

#include "app/proxy_reader.h"
#include "base/rate.h"
#include "config/breaker_reader.h"
#include "http/headers.h"
#include "http/signature_reader.h"
#include "http/url.h"
#include "outputs/common/client_tls.h"
#include "outputs/http/http_settings.h"
#include "outputs/http/token_source.h"

namespace safegate::app {
namespace {

using config::Table;
using config::Value;
using std::chrono::nanoseconds;

engine::DestinationLimits read_limits(const Table& table, engine::DestinationLimits limits) {
  limits.states_concurrency |= table["concurrency"].present();
  limits.concurrency = table["concurrency"].integer(1, config::kMaxConcurrency).value_or(limits.concurrency);
  limits.spacing = table["rate"].parsed<nanoseconds>(parse_spacing).value_or(limits.spacing);
  limits.breaker = config::read_breaker(table["breaker"], limits.breaker);
  return limits;
}

std::optional<http::Protocol> read_protocol(const Value& value) {
  return value.choice<http::Protocol>({{"http/1.1", http::Protocol::http1}, {"h2", http::Protocol::http2}});
}

std::string read_fixed_headers(const Table& table, bool has_oauth2) {
  std::string block;
  for (const auto& [name, values] : table.entries()) {
    for (const Value& value : values.list()) {
      const std::optional<config::Secret> secret = value.secret();
      if (!secret || !outputs::check_header_name(name, value)) continue;
      if (http::SignatureScheme::standard().replaces(name)) {
        value.report_error("this header is written when a message is signed; leave it out, and use `sign`");
      } else if (has_oauth2 && equal_ignoring_case(name, "Authorization")) {
        value.report_error("oauth2 fills this header; remove one of the two");
      } else if (!http::is_header_value(secret->text)) {
        value.report_error("it has a line end or another control character; a header's value is one line");
      }
      http::append_header(block, name, secret->text);
    }
  }
  return block;
}

std::shared_ptr<outputs::TokenSource> read_oauth2(const Value& value,
                                                  const std::shared_ptr<outputs::TokenSource>& running) {
  if (!value.present()) return nullptr;
  const Table table = value.table();
  const Value token_url = table["token_url"].required(R"("https://login.example.com/token")");
  const auto address = token_url.secret();
  const auto id = table["client_id"].required(R"("safegate")").secret();
  const auto secret = table["client_secret"].required(R"({ env = "CLIENT_SECRET" })").secret();
  const std::string scope = fmt::format("{}", fmt::join(table["scope"].texts(), " "));
  if (!address) return nullptr;
  Result<http::Url> url = http::parse_url(trim(address->text));
  if (!url) {
    token_url.report_error("expected an http or https URL, but " + url.error().message);
  } else if (!url->authorization.empty()) {
    token_url.report_error("it has a user; the credentials go in client_id and client_secret");
  }
  if (!url || !id || !secret) return nullptr;
  auto request = outputs::TokenRequest::make(std::move(*url), id->text, secret->text, scope);
  if (running && running->request() == request) return running;
  return std::make_shared<outputs::TokenSource>(std::move(request));
}

// Returns an empty origin after a mistake.
std::string read_origin_key(const std::string& key, const Value& value) {
  const Result<http::Url> url = http::parse_url(trim(key));
  if (!url) {
    value.report_error(
        fmt::format(R"(not an origin: {}; write [destination."https://example.com"] or [destination.default])",
                    url.error().message));
    return {};
  }
  if (url->target == "/" && url->authorization.empty()) return url->origin->text;
  value.report_error(
      fmt::format(R"(an origin has no path, query or user; write [destination."{}"])", url->origin->text));
  return {};
}

// Returns the text of the table's `ca`, if that is good.
std::string read_default_credentials(const Table& table, outputs::OriginCredentials& credentials) {
  constexpr std::string_view kWhy =
      R"(a credential here would go to any host that a sender names; put it under [destination."https://example.com"])";
  for (const std::string_view key : {"headers", "oauth2", "sign"}) table.refuse(key, kWhy);
  table.refuse("senders", "this table holds no credential for a sender to use; remove it");
  const Table tls = table["tls"].table();
  for (const std::string_view key : {"cert", "key"}) tls.refuse(key, kWhy);
  const std::string ca = tls["ca"].pem().value_or("");
  if (!ca.empty()) credentials.tls = outputs::make_client_tls(table["tls"], {.ca = ca});
  credentials.tls_without_certificate = credentials.tls;
  return credentials.tls ? ca : std::string();
}

void read_origin_tls(const Value& value, const std::string& default_ca, outputs::OriginCredentials& credentials) {
  const outputs::ClientTls tls = outputs::read_client_tls(value, default_ca);
  credentials.tls = credentials.tls_without_certificate = tls.context;
  if (tls.context && !tls.settings.cert.empty()) {
    credentials.tls_without_certificate = outputs::make_client_tls(value, {.ca = tls.settings.ca});
  }
}

void read_entitled_senders(const Value& value, const config::Graph& graph, outputs::OriginCredentials& credentials) {
  for (const Value& element : value.list()) {
    const std::optional<std::string> text = element.text();
    if (!text) continue;
    const std::string_view name = trim(*text);
    credentials.senders.emplace(name);
    if (graph.senders.contains(name)) continue;
    std::vector<std::string_view> names;
    for (const auto& sender : graph.senders) names.push_back(sender.first);
    element.report_error(
        fmt::format(R"(there is no sender named "{}"; {})", printable(name),
                    names.empty() ? "add a [sender.NAME] table"
                                  : fmt::format(R"(the nearest right name is "{}")", nearest_name(name, names))));
  }
}

}  // namespace

void read_destinations(const Table& section, const config::Graph& graph, const outputs::CredentialTable* running,
                       engine::DestinationSettings& limits, outputs::CredentialTable& credentials) {
  const Table defaults = section["default"].table();
  limits.defaults = read_limits(defaults, limits.defaults);
  const std::string default_ca = read_default_credentials(defaults, credentials.others);
  credentials.others.proxy = read_proxy(defaults["proxy"]).value_or(net::ProxyRules());
  credentials.others.protocol = read_protocol(defaults["protocol"]).value_or(http::Protocol::http1);
  credentials.sets_proxy = defaults["proxy"].present();
  for (const auto& [key, value] : section.entries()) {
    if (key == "default") continue;
    const Table table = value.table();
    const std::string origin = read_origin_key(key, value);
    if (!limits.by_origin.emplace(origin, read_limits(table, limits.defaults)).second && !origin.empty()) {
      value.report_error(fmt::format("an earlier table is for {} too; merge the two", origin));
    }
    const Value tls = table["tls"], oauth2 = table["oauth2"];
    if (tls.present() && origin.starts_with("http:")) tls.warn("has no effect, since this origin is not https");
    outputs::OriginCredentials& own = credentials.by_origin[origin];
    own = {.tls = credentials.others.tls,
           .headers = read_fixed_headers(table["headers"].table(), oauth2.present()),
           .signing_keys = http::read_signing_secrets(table["sign"], http::SignatureScheme::Kind::standard),
           .tokens = read_oauth2(oauth2, running ? running->of(origin).tokens : nullptr),
           .tls_without_certificate = credentials.others.tls};
    own.proxy = read_proxy(table["proxy"]).value_or(credentials.others.proxy);
    own.protocol = read_protocol(table["protocol"]).value_or(credentials.others.protocol);
    credentials.sets_proxy |= table["proxy"].present();
    if (tls.present()) read_origin_tls(tls, default_ca, own);
    read_entitled_senders(table["senders"], graph, own);
  }
}

}  // namespace safegate::app
