#include <openssl/ssl.h>

#include "http/client_fixture.h"
#include "http/running_server.h"

namespace safegate::http {
namespace {

using ClientConnecting = ClientFixture;

std::shared_ptr<const net::AddressPolicy> denying(const char* rule) {
  return std::make_shared<net::AddressPolicy>(net::AddressPolicy{.deny = {*net::AddressRule::parse(rule)}});
}

net::TlsContext::Shared trusting(const test::CertificateAuthority& authority) {
  return *net::TlsContext::client({.ca = test::read_file(authority.ca_file())});
}

TEST_F(ClientConnecting, TriesEveryAddressPastRefusalsAndSilence) {
  const test::Target target(test::answer(200), {.address = "127.0.0.5"});
  // With its backlog full, a listener drops connection requests without a word.
  const test::Endpoint silent{"127.0.0.4", target.port()};
  const test::Fd listener = test::bind_socket(silent, SOCK_STREAM);
  listen(listener.get(), 0);
  const test::Stream filler = test::Stream::connect(silent);
  names.set("a.test", {"127.0.0.6", "127.0.0.4", "127.0.0.7", "127.0.0.5"});
  EXPECT_EQ(status_of(exchange(target.url_by_name("a.test"), {.deadline = now() + 30s})), 200);
}

TEST_F(ClientConnecting, WritesAnIpv6HostInBrackets) {
  if (!test::has_ipv6_loopback()) GTEST_SKIP() << test::missing_prerequisite("this machine has no ::1");
  const test::Target target(test::answer(200), {.address = "::1"});
  EXPECT_EQ(status_of(exchange(target.url())), 200);
  EXPECT_EQ(target.first().header("Host"), "[::1]:" + std::to_string(target.port()));
}

TEST_F(ClientConnecting, JudgesTheAddressThatANameResolvesTo) {
  const test::Target denied(test::answer(500), {.address = "127.0.0.2"});
  const test::Target allowed(test::answer(200), {.address = "127.0.0.3", .port = denied.port()});
  names.set("one.test", {"127.0.0.2"});
  names.set("both.test", {"127.0.0.2", "127.0.0.3"});
  const auto policy = denying("127.0.0.2");
  expect_failure(exchange(denied.url(), {.policy = policy}), net::ConnectionFailure::Kind::denied, "targets.deny");
  expect_failure(exchange(denied.url_by_name("one.test"), {.policy = policy}), net::ConnectionFailure::Kind::denied,
                 "targets.deny");
  EXPECT_EQ(status_of(exchange(denied.url_by_name("both.test"), {.policy = policy})), 200);
  EXPECT_EQ(denied.connections(), 0U);
}

TEST_F(ClientConnecting, JudgesAPooledConnectionAgainForAnotherPolicyOrPurpose) {
  const test::Target target;
  const auto strict = denying("127.0.0.1");
  EXPECT_EQ(status_of(exchange(target.url(), {.policy = denying("127.0.0.9")})), 200);
  expect_failure(exchange(target.url(), {.policy = strict}), net::ConnectionFailure::Kind::denied, "targets.deny");
  EXPECT_EQ(status_of(exchange(target.url(), {.policy = strict, .purpose = net::Purpose::configured})), 200);
  expect_failure(exchange(target.url(), {.policy = strict}), net::ConnectionFailure::Kind::denied, "targets.deny");
  EXPECT_EQ(target.count(), 2U);
}

TEST_F(ClientConnecting, KeepsTheConnectionsThatDoNotSuitAnotherSender) {
  test::CertificateAuthority authority;
  const test::Target target(test::answer(200), {.tls = authority.issue("IP:127.0.0.1")});
  const std::array contexts{trusting(authority), trusting(authority)};
  for (int round = 0; round < 3; ++round) {
    for (const auto& tls : contexts) {
      EXPECT_EQ(status_of(exchange(target.url(), {.tls = tls})), 200);
      expect_failure(exchange(target.url(), {.policy = denying("127.0.0.1"), .tls = tls}),
                     net::ConnectionFailure::Kind::denied, "targets.deny");
    }
  }
  EXPECT_EQ(target.connections(), 2U);
  EXPECT_EQ(client->idle_connections(), 2U);
}

TEST_F(ClientConnecting, BlamesNoTargetForALackOfDescriptors) {
  const test::Target target(test::answer_raw_and_close("HTTP/1.0 200 OK\r\n\r\n"));
  names.set("a.test", {"127.0.0.1"});
  // UBSan needs a descriptor the first time that it checks a type, so these take the same paths first.
  expect_failure(exchange(target.url_by_name("unknown.test")), net::ConnectionFailure::Kind::dns, "unknown");
  expect_failure(exchange(target.url(), {.policy = denying("127.0.0.1")}), net::ConnectionFailure::Kind::denied,
                 "denied");
  client.reset();
  resolver.emplace(loop, std::vector{net::loopback(names.endpoint().port)});
  client.emplace(loop, *resolver);
  {
    const net::NoDescriptors none;
    expect_failure(exchange(target.url()), net::ConnectionFailure::Kind::no_descriptor, "Too many open files");
    expect_failure(exchange(target.url_by_name("a.test")), net::ConnectionFailure::Kind::no_descriptor, "descriptor");
  }
  EXPECT_EQ(status_of(exchange(target.url_by_name("a.test"))), 200);
}

TEST_F(ClientConnecting, SendsTheNameAndALargeBodyOverTls) {
  test::CertificateAuthority authority;
  const test::Target target(test::answer(200), {.tls = authority.issue("DNS:a.test")});
  names.set("a.test", {"127.0.0.1"});
  const auto tls = trusting(authority);
  const std::string body = counting_text(8 * kMiB);
  for (int i = 0; i < 2; ++i)
    EXPECT_EQ(status_of(exchange(target.url_by_name("a.test."), {.body = body, .tls = tls})), 200);
  EXPECT_EQ(target.first().tls_name, "a.test");
  EXPECT_TRUE(target.first().body == body);
  EXPECT_EQ(target.connections(), 1U);
}

TEST_F(ClientConnecting, LimitsConnectingApartFromTheAnswer) {
  client.emplace(loop, *resolver, ClientSettings{.connect_timeout = 300ms});
  const test::Fd no_handshake = test::bind_socket({}, SOCK_STREAM);
  listen(no_handshake.get(), 4);
  const std::string address = "127.0.0.1:" + std::to_string(test::port_of(no_handshake));
  expect_failure(exchange("https://" + address), net::ConnectionFailure::Kind::connect_timeout, "connecting to");

  const Instant deadline = now() + 600ms;
  expect_failure(exchange("http://" + address, {.deadline = deadline}), net::ConnectionFailure::Kind::timeout,
                 "waiting");
  EXPECT_GE(now(), deadline);
}

TEST_F(ClientConnecting, WithAPinAcceptsThatKeyAlone) {
  test::CertificateAuthority authority;
  const auto identity = authority.issue("DNS:elsewhere.test");
  const test::Target pinned(test::answer(200), {.tls = identity});
  const test::Target other(test::answer(200), {.tls = authority.issue("IP:127.0.0.1")});
  const auto tls = *net::TlsContext::client(
      {.ca = test::read_file(authority.ca_file()), .pin = net::key_pin(test::read_file(identity.cert_file))});
  EXPECT_EQ(status_of(exchange(pinned.url(), {.tls = tls})), 200);
  expect_failure(exchange(other.url(), {.tls = tls}), net::ConnectionFailure::Kind::untrusted, "verif");
}

TEST_F(ClientConnecting, VerifiesChainNameAddressAndDate) {
  test::CertificateAuthority authority;
  const auto tls = trusting(authority);
  names.set("a.test", {"127.0.0.1"});
  const test::Target by_address(test::answer(200), {.tls = authority.issue("IP:127.0.0.1")});
  const test::Target by_name(test::answer(200), {.tls = authority.issue("DNS:a.test")});
  const test::Target expired(test::answer(200), {.tls = authority.issue("IP:127.0.0.1", -1)});
  EXPECT_EQ(status_of(exchange(by_address.url(), {.tls = tls})), 200);
  EXPECT_EQ(by_address.first().tls_name, "");
  // The pooled connection was verified under other roots, so it does not count.
  expect_failure(exchange(by_address.url()), net::ConnectionFailure::Kind::untrusted, "issuer");
  expect_failure(exchange(by_address.url_by_name("a.test"), {.tls = tls}), net::ConnectionFailure::Kind::untrusted,
                 "mismatch");
  expect_failure(exchange(by_name.url(), {.tls = tls}), net::ConnectionFailure::Kind::untrusted, "mismatch");
  expect_failure(exchange(expired.url(), {.tls = tls}), net::ConnectionFailure::Kind::untrusted, "expired");
}

TEST_F(ClientConnecting, ShowsItsCertificateToATargetThatDemandsOne) {
  test::CertificateAuthority authority;
  const test::Certificate theirs = authority.issue();
  const std::unique_ptr<SSL_CTX, net::TlsFree> demanding(SSL_CTX_new(TLS_server_method()));
  SSL_CTX_use_certificate_chain_file(demanding.get(), theirs.cert_file.c_str());
  SSL_CTX_use_PrivateKey_file(demanding.get(), theirs.key_file.c_str(), SSL_FILETYPE_PEM);
  SSL_CTX_load_verify_file(demanding.get(), authority.ca_file().c_str());
  SSL_CTX_set_verify(demanding.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  const test::Fd listener = test::bind_socket({}, SOCK_STREAM);
  listen(listener.get(), 1);
  const std::jthread target([&] {
    for (int i = 0; i < 2; ++i) {
      test::Stream peer(test::Fd(accept(listener.get(), nullptr, nullptr)));
      if (peer.start_tls_server(demanding.get()) && test::read_request(peer)) peer.send("HTTP/1.1 204 OK\r\n\r\n");
    }
  });

  const std::string url = "https://127.0.0.1:" + std::to_string(test::port_of(listener));
  expect_failure(exchange(url, {.tls = trusting(authority)}), net::ConnectionFailure::Kind::tls,
                 "certificate required");
  const test::Certificate ours = authority.issue("DNS:gateway.test");
  const auto known = net::TlsContext::client(
      {test::read_file(authority.ca_file()), test::read_file(ours.cert_file), test::read_file(ours.key_file)});
  EXPECT_EQ(status_of(exchange(url, {.tls = *known})), 204);
}

TEST_F(ClientConnecting, TakesAWholeAnswerFromATlsTargetThatDropsTcp) {
  test::CertificateAuthority authority;
  const auto tls = trusting(authority);
  const std::string body = counting_text(100'000);
  for (const char* framing : {"", "Content-Length: 100000\r\n"}) {
    const test::Target target(test::answer_raw_and_close("HTTP/1.1 200 OK\r\n" + (framing + ("\r\n" + body))),
                              {.tls = authority.issue()});
    const Outcome outcome = exchange(target.url(), {.keep_body = kMiB, .tls = tls});
    ASSERT_EQ(status_of(outcome), 200);
    EXPECT_TRUE(outcome->body == body);
  }
}

}  // namespace
}  // namespace safegate::http
