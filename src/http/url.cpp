#include "http/url.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <openssl/evp.h>

#include <algorithm>

#include "base/units.h"

namespace safegate::http {
namespace {

constexpr size_t kMaxCachedOrigins = 16384;
constexpr size_t kMaxHostBytes = 254;
constexpr std::string_view kBadHost = "its host is not a valid name or address";
constexpr std::string_view kBadPort = "its port is not a number from 1 to 65535";

struct UrlParts {
  std::string_view scheme;  // with its ://
  std::string_view userinfo;
  std::string_view host_and_port;
  std::string_view rest;
};

// libcurl would tidy the path and query, which must go on as they came, so it is shown only the origin.
Result<UrlParts> cut_url(std::string_view text) {
  text = trim(text);
  const size_t start = starts_with_ignoring_case(text, "http://")    ? 7
                       : starts_with_ignoring_case(text, "https://") ? 8
                                                                     : 0;
  if (start == 0) return Error{"it does not begin with http:// or https://"};
  const auto end =
      std::find_if(text.begin() + start, text.end(), [](char c) { return c == '/' || c == '?' || c == '#'; });
  const std::string_view authority(text.begin() + start, end);
  const std::string_view rest(end, text.end());
  const size_t at = authority.rfind('@');
  UrlParts parts{text.substr(0, start), authority.substr(0, at == text.npos ? 0 : at), authority.substr(at + 1),
                 rest.substr(0, rest.find('#'))};
  if (parts.host_and_port.empty()) return Error{"it has no host"};
  // Browsers end the authority at a backslash, so such a URL names different hosts to different readers.
  if (authority.find('\\') != text.npos) return Error{std::string(kBadHost)};
  return parts;
}

std::string take_from_curl(char* text, size_t size) {
  SAFEGATE_CHECK(text);
  std::string copy(text, size);
  curl_free(text);
  return copy;
}

std::string part_of(CURLU* url, CURLUPart part, unsigned flags) {
  char* text = nullptr;
  if (curl_url_get(url, part, &text, flags) != CURLUE_OK) return {};
  return take_from_curl(text, std::string_view(text).size());
}

bool is_plain_name(std::string_view host) {
  return !host.empty() && host.size() <= kMaxHostBytes && !host.starts_with('.') && host.find("..") == host.npos &&
         host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == host.npos;
}

Result<std::shared_ptr<const Origin>> parse_origin(const std::string& text) {
  const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
  SAFEGATE_CHECK(url);
  if (text.find('\0') != text.npos || text.size() > 4 * kMaxHostBytes) return Error{std::string(kBadHost)};
  if (const CURLUcode code = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0); code != CURLUE_OK) {
    return Error{std::string(code == CURLUE_BAD_PORT_NUMBER ? kBadPort : kBadHost)};
  }
  const uint64_t port = parse_unsigned(part_of(url.get(), CURLUPART_PORT, CURLU_DEFAULT_PORT)).value_or(0);
  if (port == 0 || port > UINT16_MAX) return Error{std::string(kBadPort)};

  Origin origin{starts_with_ignoring_case(text, "https:"), to_lower(part_of(url.get(), CURLUPART_HOST, 0))};
  origin.port = static_cast<uint16_t>(port);
  const bool bracketed = origin.host.starts_with('[');
  if (bracketed) origin.host = origin.host.substr(1, origin.host.size() - 2);
  origin.ip = net::Ip::parse(origin.host.ends_with('.') ? origin.host.substr(0, origin.host.size() - 1) : origin.host);
  if (origin.ip) {
    if (!part_of(url.get(), CURLUPART_ZONEID, 0).empty()) return Error{"its address has a zone"};
    origin.host = origin.ip->text();
  } else if (bracketed || !is_plain_name(origin.host)) {
    return Error{fmt::format("{} (write an international name in its xn-- form)", kBadHost)};
  }
  origin.host_header = origin.ip && !origin.ip->is_v4() ? fmt::format("[{}]", origin.host) : origin.host;
  if (port != (origin.tls ? 443 : 80)) origin.host_header += fmt::format(":{}", port);
  origin.text = (origin.tls ? "https://" : "http://") + origin.host_header;
  return std::make_shared<const Origin>(std::move(origin));
}

std::string request_target(std::string_view rest) {
  const auto unfit = [](unsigned char c) { return c <= ' ' || c >= 0x7f; };
  std::string target(rest.starts_with('/') ? "" : "/");
  for (auto from = rest.begin(); from != rest.end();) {
    const auto run = std::find_if(from, rest.end(), unfit);
    target.append(from, run);
    from = std::find_if_not(run, rest.end(), unfit);
    if (run != from) target += percent_encode({run, from});
  }
  return target;
}

std::string basic_authorization(std::string_view userinfo) {
  if (userinfo.empty()) return {};
  const std::string credentials = percent_decode(userinfo) + (userinfo.find(':') == userinfo.npos ? ":" : "");
  std::string encoded(credentials.size() / 3 * 4 + 5, '\0');
  encoded.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                                 reinterpret_cast<const unsigned char*>(credentials.data()),
                                 static_cast<int>(credentials.size())));
  return "Basic " + encoded;
}

std::string decode_form_text(std::string_view text) {
  std::string spaced(text);
  std::replace(spaced.begin(), spaced.end(), '+', ' ');
  return percent_decode(spaced);
}

}  // namespace

Result<Url> parse_url(std::string_view text) { return UrlCache().parse(text); }

Result<Url> UrlCache::parse(std::string_view text) {
  const Result<UrlParts> parts = cut_url(text);
  if (!parts) return parts.error();
  key_.assign(parts->scheme).append(parts->host_and_port);
  auto known = origins_.find(key_);
  if (known == origins_.end()) {
    Result<std::shared_ptr<const Origin>> origin = parse_origin(key_);
    if (!origin) return origin.error();
    if (origins_.size() == kMaxCachedOrigins) origins_.clear();
    known = origins_.emplace(key_, std::move(*origin)).first;
  }
  return Url{known->second, request_target(parts->rest), basic_authorization(parts->userinfo)};
}

// To libcurl a length of zero means "measure it", and it encodes at most a few megabytes at a time.
std::string mask_userinfo(std::string_view text) {
  std::string masked;
  for (size_t scheme_end = text.find("://"); scheme_end != text.npos; scheme_end = text.find("://")) {
    masked += text.substr(0, scheme_end + 3);
    text.remove_prefix(scheme_end + 3);
    // A space does not end the authority, since a target's password may hold one.
    const size_t at = text.substr(0, text.find_first_of("/?#")).rfind('@');
    if (at == text.npos) continue;
    masked += kMask;
    text.remove_prefix(at);
  }
  return masked.append(text);
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (size_t at = 0; at < text.size(); at += kMiB) {
    const std::string_view part = text.substr(at, kMiB);
    char* escaped = curl_easy_escape(nullptr, part.data(), static_cast<int>(part.size()));
    SAFEGATE_CHECK(escaped);
    encoded += take_from_curl(escaped, std::string_view(escaped).size());
  }
  return encoded;
}

std::string percent_decode(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  char* decoded = curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size);
  return take_from_curl(decoded, size);
}

std::string_view path_of(std::string_view target) { return target.substr(0, target.find('?')); }

std::string_view query_of(std::string_view target) {
  return target.substr(std::min(path_of(target).size() + 1, target.size()));
}

std::vector<std::pair<std::string, std::string>> split_query(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  while (!query.empty()) {
    const std::string_view pair = query.substr(0, query.find('&'));
    query.remove_prefix(std::min(pair.size() + 1, query.size()));
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    parameters.emplace_back(decode_form_text(name),
                            decode_form_text(pair.substr(std::min(name.size() + 1, pair.size()))));
  }
  return parameters;
}

}  // namespace safegate::http
