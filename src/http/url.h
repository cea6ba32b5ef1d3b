#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "base/text.h"
#include "net/address.h"

// Parses and encodes the URLs of HTTP. Any thread may call the functions.
namespace safegate::http {

// A scheme, host and port, by which connections are pooled.
struct Origin {
  bool tls = false;
  std::string host;           // in lower case, without brackets
  std::optional<net::Ip> ip;  // if the host is an address
  uint16_t port = 0;
  std::string host_header;  // api.example.com, [::1]:8080
  std::string text;         // https://api.example.com: one spelling for each origin, with no default port
};

struct Url {
  std::shared_ptr<const Origin> origin;
  // Path and query as they came, except that bytes which a request line cannot hold are percent-encoded.
  std::string target;
  // "Basic ..." if the URL had userinfo, else empty.
  std::string authorization;
};

// Parses an absolute http or https URL. The error is a clause such as "its port is not a number from 1 to 65535", and
// quotes nothing of the text.
Result<Url> parse_url(std::string_view text);

// Parses as parse_url() does, but remembers a bounded number of origins. It is not thread-safe: each shard has its own.
class UrlCache {
 public:
  Result<Url> parse(std::string_view text);

 private:
  TextMap<std::shared_ptr<const Origin>> origins_;
  std::string key_;  // kept for its capacity
};

inline constexpr std::string_view kMask = "***";

// Returns the text with the userinfo of every URI in it replaced by kMask.
std::string mask_userinfo(std::string_view text);

// Encodes all but letters, digits and -._~
std::string percent_encode(std::string_view text);
// A % that two hexadecimal digits do not follow stays as it is.
std::string percent_decode(std::string_view text);

// The parts of a request target before and after its first question mark.
std::string_view path_of(std::string_view target);
std::string_view query_of(std::string_view target);

// Names and values in order, decoded, with + as a space.
std::vector<std::pair<std::string, std::string>> split_query(std::string_view query);

}  // namespace safegate::http
