#pragma once

#include "e2e/body_support.h"
#include "integration/tcp_proxy.h"
#include "support/servers.h"

// Routes, deliveries and matchers for the tests of outputs against real servers. Call these on the test's own thread.
namespace safegate::test {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::Pair;
using testing::StartsWith;

inline const std::string kRetryOnce = "retry = { max = 1, interval = '10ms' }\n";
inline const std::string kKeepRetrying = "retry = { max = -1, interval = '50ms' }\n";
inline const std::string kLabLogin = "user = 'lab'\npassword = 'lab-secret'\n";

// Returns the TOML of the input `in`, which feeds the output `main`. A filter copies each message's body to its
// property `value`, since a header could not carry a line end.
inline std::string tagged_route(const std::string& type, const std::string& url, const std::string& more) {
  return input_to("'tag'") +
         "[filter.tag]\ntype = 'script'\nto = 'main'\n"
         "script = 'output.append(input[0]).setProperty(\"value\", input[0].text.slice(0, 500))'\n"
         "[output.main]\ntype = '" +
         type + "'\nurl = '" + url + "'\n" + more + "\n";
}

// Returns the same route without the filter, so that no script sees the body.
inline std::string direct_route(const std::string& type, const std::string& url, const std::string& more) {
  return input_to("'main'") + "[output.main]\ntype = '" + type + "'\nurl = '" + url + "'\n" + more + "\n";
}

// Makes the authority the system's only one, both in its file and in its folder, for a process with this environment.
inline Environment with_system_authority(const CertificateAuthority& authority, const ScratchFolder& folder) {
  const std::string file = folder.write("authorities/ca.pem", read_file(authority.ca_file()));
  const ProcessResult linked = run({{"openssl", "rehash", folder.path("authorities")}});
  require(linked.exit_code == 0, linked.output);
  return {{"SSL_CERT_FILE", file}, {"SSL_CERT_DIR", folder.path("authorities")}};
}

inline Headers in_charset(const std::string& name) { return {{"Content-Type", "text/plain; charset=" + name}}; }

// Posts a message, and returns its id once it has been sent.
inline std::string deliver(const Gateway& gateway, const std::string& body = "hello", const Headers& headers = {}) {
  std::string id = gateway.post("/in/in", body, headers);
  const bool ended = eventually([&] { return gateway.state(id) == "finished" || gateway.state(id) == "error"; });
  require(ended && gateway.state(id) == "finished", "it was not sent: " + gateway.admin("/api/messages/" + id).body);
  return id;
}

// Posts a message that must fail. Returns "CAUSE after ATTEMPTS [CODE] DETAIL", where the code is a property's value.
inline std::string failure_of(const Gateway& gateway, const std::string& body = "hello",
                              const std::string& code_property = "", const Headers& headers = {}) {
  const std::string id = gateway.post("/in/in", body, headers);
  const std::string cause = gateway.await_error(id);
  const auto attempts = std::ranges::count(components_in(gateway, id, "attempt"), "main");
  return cause + " after " + std::to_string(attempts) + " [" + gateway.property(id, code_property) + "] " +
         gateway.property(id, "ErrorDetail");
}

// These match what failure_of returns for a message error, and for a connection error under kRetryOnce.
inline auto is_refusal(const std::string& code, const std::string& words) {
  return AllOf(StartsWith("transmission.sending after 1 [" + code + "]"), HasSubstr(words));
}
inline auto is_outage(const std::string& code, const std::string& words) {
  return AllOf(StartsWith("connection.retries_exceeded after 2 [" + code + "]"), HasSubstr(words));
}

// Waits until the output has failed an attempt for the message.
inline void await_failed_attempt(const Gateway& gateway, const std::string& id) {
  require(eventually([&] { return std::ranges::count(components_in(gateway, id, "attempt"), "main") > 0; }),
          "no attempt ended");
  require(gateway.state(id) != "finished", "the attempt did not fail");
}

// Returns what `check` says of a configuration that it must refuse.
inline std::string mistakes_in(const std::string& config) {
  const ScratchFolder folder;
  const ProcessResult outcome = run_safegate({"check", "--config", folder.write("safegate.toml", config)});
  require(outcome.exit_code != 0, "it was accepted:\n" + config);
  return outcome.output;
}

inline std::string every_byte(size_t size) {
  std::string bytes;
  while (bytes.size() < size) bytes += static_cast<char>(bytes.size() % 257);
  return bytes;
}

}  // namespace safegate::test
