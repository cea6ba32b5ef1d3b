#include "http/signature_reader.h"

#include <fmt/core.h>

#include "base/text.h"
#include "http/headers.h"

namespace safegate::http {
namespace {

Result<std::string> parse_signature_header(std::string_view text) {
  text = trim(text);
  if (!is_token(text)) return Error{"not a header's name; use letters, digits and dashes"};
  if (HopHeaders({}).contains(text) || starts_with_ignoring_case(text, "X-SAFE-")) {
    return Error{"this header is the gateway's own; name the one that holds the signature"};
  }
  return std::string(text);
}

void read_hmac_scheme(const config::Table& table, SignatureScheme& scheme) {
  using Encoding = SignatureScheme::Encoding;
  using enum HashAlgorithm;
  scheme.header = table["header"].required(R"("X-Signature")").parsed<std::string>(parse_signature_header).value_or("");
  scheme.hash = table["hash"]
                    .choice<HashAlgorithm>({{"sha1", sha1}, {"sha256", sha256}, {"sha512", sha512}})
                    .value_or(scheme.hash);
  scheme.encoding = table["encoding"]
                        .choice<Encoding>({{"hex", Encoding::hex}, {"base64", Encoding::base64}})
                        .value_or(scheme.encoding);
  scheme.prefix = table["prefix"].text().value_or("");
  // A header's value arrives without the white space at its start.
  scheme.prefix.erase(0, scheme.prefix.find_first_not_of(" \t"));
  if (!is_header_value(scheme.prefix)) {
    table["prefix"].report_error("it has a line end or another control character; a header's value is one line");
  }
}

Result<std::string> key_of_secret(std::string_view text, SignatureScheme::Kind kind) {
  if (kind == SignatureScheme::Kind::standard) return parse_signing_secret(text);
  if (trim(text).empty()) return Error{"it is empty, so anyone could sign; give the secret"};
  return std::string(trim(text));
}

}  // namespace

std::vector<std::string> read_signing_secrets(const config::Value& value, SignatureScheme::Kind kind) {
  const std::vector<config::Value> elements = value.list();
  if (value.present() && (elements.empty() || elements.size() > kMaxSigningKeys)) {
    value.report_error(fmt::format("expected 1 to {} secrets", kMaxSigningKeys));
  }
  std::vector<std::string> keys;
  for (const config::Value& element : elements) {
    const std::optional<config::Secret> secret = element.secret();
    if (!secret) continue;
    Result<std::string> key = key_of_secret(secret->text, kind);
    key ? keys.push_back(std::move(*key)) : element.report_error(key.error().message);
  }
  return keys;
}

std::optional<SigningKeys> read_signing_keys(const config::Value& value) {
  if (!value.present()) return std::nullopt;
  if (value.kind() != config::Value::Kind::table) {
    value.report_error(R"(expected a table such as { scheme = "stripe", secrets = [{ env = "SECRET" }] })");
    return SigningKeys();
  }
  using Kind = SignatureScheme::Kind;
  const config::Table table = value.table();
  const std::optional<Kind> kind = table["scheme"]
                                       .required(R"("standard")")
                                       .choice<Kind>({{"standard", Kind::standard},
                                                      {"stripe", Kind::stripe},
                                                      {"github", Kind::github},
                                                      {"shopify", Kind::shopify},
                                                      {"slack", Kind::slack},
                                                      {"hmac", Kind::hmac}});
  if (!kind) {
    table.ignore_rest();
    return SigningKeys();
  }
  SigningKeys signing{SignatureScheme::of(*kind),
                      read_signing_secrets(table["secrets"].required(R"([{ env = "SECRET" }])"), *kind)};
  if (*kind == Kind::hmac) {
    read_hmac_scheme(table, signing.scheme);
    return signing;
  }
  for (const std::string_view key : {"header", "hash", "encoding", "prefix"}) {
    table.refuse(key, R"(the scheme decides this; remove it, or set scheme = "hmac")");
  }
  return signing;
}

}  // namespace safegate::http
