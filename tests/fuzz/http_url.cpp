#include <algorithm>

#include "base/check.h"
#include "http/headers.h"
#include "http/url.h"

using namespace safegate::http;

// What comes out fits a request line and a Host header, and parses to itself.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  SAFEGATE_CHECK(percent_decode(percent_encode(text)) == text);
  for (const auto& parameter : split_query(text))
    SAFEGATE_CHECK(parameter.first.size() + parameter.second.size() <= size);

  const auto url = parse_url(text);
  if (!url) return 0;
  const Origin& origin = *url->origin;
  const auto is_visible = [](const std::string& part) {
    return std::all_of(part.begin(), part.end(), [](char c) { return c > ' ' && c < '\x7f' && c != '#'; });
  };
  SAFEGATE_CHECK(url->target.starts_with('/') && is_visible(url->target));
  SAFEGATE_CHECK(!origin.host.empty() && origin.port != 0 && is_visible(origin.host_header));
  SAFEGATE_CHECK(is_header_value(url->authorization));

  const auto again = parse_url(origin.text + url->target);
  SAFEGATE_CHECK(again && again->target == url->target && again->authorization.empty());
  SAFEGATE_CHECK(again->origin->text == origin.text && again->origin->ip == origin.ip &&
                 again->origin->port == origin.port);
  return 0;
}
