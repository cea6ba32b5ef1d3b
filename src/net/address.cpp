#include "net/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <ifaddrs.h>

#include <algorithm>
#include <cstring>

#include "base/text.h"
#include "base/units.h"

namespace safegate::net {
namespace {

constexpr size_t kV4Offset = 12;
constexpr std::array<uint8_t, kV4Offset> kV4Prefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

Ip ip_from(const in_addr& v4) {
  Ip ip;
  std::copy(kV4Prefix.begin(), kV4Prefix.end(), ip.bytes.begin());
  std::memcpy(&ip.bytes[kV4Offset], &v4, sizeof v4);
  return ip;
}

}  // namespace

std::optional<Ip> Ip::parse(std::string_view text) {
  // Most texts are names, which this spares the copy. It also keeps out the spaces at which inet_aton would stop.
  if (text.size() >= INET6_ADDRSTRLEN || text.find_first_not_of("0123456789.:abcdefxABCDEFX") != text.npos) return {};
  char terminated[INET6_ADDRSTRLEN] = {};
  text.copy(terminated, text.size());
  if (in_addr v4{}; inet_aton(terminated, &v4) != 0) return ip_from(v4);
  if (Ip v6; inet_pton(AF_INET6, terminated, v6.bytes.data()) == 1) return v6;
  return {};
}

bool Ip::is_v4() const { return std::equal(kV4Prefix.begin(), kV4Prefix.end(), bytes.begin()); }

bool Ip::is_loopback() const {
  return is_v4() ? bytes[kV4Offset] == 127 : std::memcmp(bytes.data(), &in6addr_loopback, bytes.size()) == 0;
}

bool Ip::is_link_local() const {
  if (is_v4()) return bytes[kV4Offset] == 169 && bytes[kV4Offset + 1] == 254;
  return bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

bool Ip::is_unspecified() const { return *this == Ip() || *this == ip_from(in_addr{}); }

std::string Ip::text() const {
  char text[INET6_ADDRSTRLEN];
  return is_v4() ? inet_ntop(AF_INET, &bytes[kV4Offset], text, sizeof text)
                 : inet_ntop(AF_INET6, bytes.data(), text, sizeof text);
}

Result<Address> Address::parse(std::string_view text) {
  const Error wrong{"expected an IP address and a port, such as 127.0.0.1:8080, 0.0.0.0:8080 or [::1]:8080"};
  text = trim(text);
  const size_t colon = text.rfind(':');
  if (colon == text.npos) return wrong;
  const std::optional<uint64_t> port = parse_unsigned(text.substr(colon + 1));
  std::string_view host = text.substr(0, colon);
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  const std::optional<Ip> ip = Ip::parse(equal_ignoring_case(host, "localhost") ? "127.0.0.1" : host);
  if (!port || !ip || bracketed != (host.find(':') != host.npos)) return wrong;
  if (*port > UINT16_MAX) return Error{"expected a port from 0 to 65535"};
  return Address{*ip, static_cast<uint16_t>(*port)};
}

Address Address::from(const sockaddr& address) {
  if (address.sa_family == AF_INET) {
    sockaddr_in v4;
    std::memcpy(&v4, &address, sizeof v4);
    return {ip_from(v4.sin_addr), ntohs(v4.sin_port)};
  }
  sockaddr_in6 v6;
  std::memcpy(&v6, &address, sizeof v6);
  Address result{{}, ntohs(v6.sin6_port)};
  std::memcpy(result.ip.bytes.data(), &v6.sin6_addr, sizeof v6.sin6_addr);
  return result;
}

std::string Address::text() const {
  return ip.is_v4() ? fmt::format("{}:{}", ip.text(), port) : fmt::format("[{}]:{}", ip.text(), port);
}

SocketAddress Address::for_socket() const {
  SocketAddress result;
  if (ip.is_v4()) {
    sockaddr_in v4{AF_INET, htons(port)};
    std::memcpy(&v4.sin_addr, &ip.bytes[kV4Offset], sizeof v4.sin_addr);
    std::memcpy(&result.storage, &v4, result.size = sizeof v4);
  } else {
    sockaddr_in6 v6{AF_INET6, htons(port)};
    std::memcpy(&v6.sin6_addr, ip.bytes.data(), sizeof v6.sin6_addr);
    std::memcpy(&result.storage, &v6, result.size = sizeof v6);
  }
  return result;
}

std::vector<Ip> own_addresses() {
  std::vector<Ip> addresses;
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) return addresses;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const sockaddr* address = entry->ifa_addr;
    if (address != nullptr && (address->sa_family == AF_INET || address->sa_family == AF_INET6)) {
      addresses.push_back(Address::from(*address).ip);
    }
  }
  freeifaddrs(first);
  return addresses;
}

}  // namespace safegate::net
