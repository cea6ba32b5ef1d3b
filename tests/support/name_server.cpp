#include "support/name_server.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>

#include <cctype>

namespace safegate::test {
namespace {

std::string two_bytes(size_t value) { return {static_cast<char>(value >> 8), static_cast<char>(value)}; }

}  // namespace

NameServer::NameServer() : socket_(bind_socket({}, SOCK_DGRAM)) {
  thread_ = std::thread([this] {
    for (;;) {
      char query[1500];
      sockaddr_in peer{};
      socklen_t peer_size = sizeof peer;
      auto* const address = reinterpret_cast<sockaddr*>(&peer);
      const ssize_t size = ::recvfrom(socket_.get(), query, sizeof query, 0, address, &peer_size);
      if (size == 0) return;
      if (size <= NS_HFIXEDSZ) continue;
      const std::string reply = answer_to(std::string(query, size));
      ::sendto(socket_.get(), reply.data(), reply.size(), 0, address, peer_size);
    }
  });
}

NameServer::~NameServer() {
  // Linux wakes the reader of an unconnected socket too, although the call reports an error.
  ::shutdown(socket_.get(), SHUT_RD);
  thread_.join();
}

void NameServer::set(const std::string& name, const std::vector<std::string>& addresses, int ttl_seconds) {
  const std::lock_guard lock(mutex_);
  entries_[name] = {addresses, ttl_seconds};
}

// The layout is that of RFC 1035, section 4.1.
std::string NameServer::answer_to(const std::string& query) {
  std::string name;
  size_t at = NS_HFIXEDSZ;
  for (; query.at(at) != 0; at += query[at] + 1) name += (name.empty() ? "" : ".") + query.substr(at + 1, query[at]);
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
  const std::string question = query.substr(NS_HFIXEDSZ, at + 1 + NS_QFIXEDSZ - NS_HFIXEDSZ);

  const std::lock_guard lock(mutex_);
  const auto entry = entries_.find(name);
  std::string records;
  size_t count = 0;
  if (entry != entries_.end() && query.substr(at + 1, 2) == two_bytes(ns_t_a)) {
    for (const std::string& text : entry->second.addresses) {
      constexpr size_t kNameOfTheQuestion = 0xc000 | NS_HFIXEDSZ;
      char address[4];
      ::inet_pton(AF_INET, text.c_str(), address);
      records += two_bytes(kNameOfTheQuestion) + two_bytes(ns_t_a) + two_bytes(ns_c_in) + two_bytes(0) +
                 two_bytes(entry->second.ttl_seconds) + two_bytes(sizeof address) +
                 std::string(address, sizeof address);
      ++count;
    }
  }
  constexpr size_t kRecursiveAnswer = 0x8180;
  const size_t flags = kRecursiveAnswer | (entry == entries_.end() ? ns_r_nxdomain : ns_r_noerror);
  return query.substr(0, 2) + two_bytes(flags) + two_bytes(1) + two_bytes(count) + two_bytes(0) + two_bytes(0) +
         question + records;
}

}  // namespace safegate::test
