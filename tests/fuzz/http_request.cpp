#include "base/check.h"
#include "http/headers.h"
#include "http/transcript.h"

using namespace safegate::http;

// However the bytes are split, the same requests come out; and each is one that could be sent on without ambiguity.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  constexpr RequestLimits kLimits{256, 64};
  const ParsedRequests whole = parse_requests(bytes, kLimits);
  for (const size_t piece : {size_t{1}, 2 + size % 61})
    SAFEGATE_CHECK(parse_requests(bytes, kLimits, piece).text() == whole.text());

  for (const Request& request : whole.requests) {
    SAFEGATE_CHECK(is_token(request.method));
    SAFEGATE_CHECK(!request.target.empty() && request.target.find_first_of(" \r\n") == std::string::npos);
    SAFEGATE_CHECK(request.body.size() <= kLimits.max_body);
    std::string rebuilt;
    for (const Header& header : Headers(request.headers)) {
      SAFEGATE_CHECK(is_token(header.name) && is_header_value(header.value));
      append_header(rebuilt, header.name, header.value);
    }
    SAFEGATE_CHECK(rebuilt == request.headers);
    const auto length = find_header(request.headers, "Content-Length");
    const auto coding = find_header(request.headers, "Transfer-Encoding");
    SAFEGATE_CHECK(coding ? !length : safegate::parse_unsigned(length.value_or("0")) == request.body.size());
  }
  return 0;
}
