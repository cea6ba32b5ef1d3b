// Runs each file of examples/, with the test's own servers in place of the hosts that it names.
#include "e2e/routing_support.h"
#include "support/fault_injector.h"
#include "support/paths.h"

namespace safegate::test {
namespace {

using testing::ElementsAre;

std::string example_path(const std::string& name) { return std::string(paths.source) + "/examples/" + name + ".toml"; }

std::string example(const std::string& name, const std::map<std::string, const Target*>& hosts) {
  std::map<std::string, std::string> origins;
  for (const auto& [host, target] : hosts) origins["https://" + host + ".example.com"] = target->origin();
  const ProcessResult checked = run_safegate({"check", "--config", example_path(name)});
  EXPECT_EQ(checked.output, example_path(name) + ": ok\n");
  return filled(read_file(example_path(name)), origins);
}

TEST(Example, Sidecar) {
  Target partner(after(10ms, answer(200)));
  Gateway gateway({.config = example("sidecar", {{"partner", &partner}})});
  gateway.submit_many(40, {.target = partner.url()});
  gateway.await_count("finished", 40);
  EXPECT_LE(partner.peak_in_flight(), 4U);
}

TEST(Example, SharedGateway) {
  CertificateAuthority authority;
  const Certificate certificate = authority.issue();
  Target partner;
  // The test's --listen keeps it on loopback.
  Gateway gateway(
      {.config = read_file(example_path("shared-gateway")),
       .environment = {{"BILLING_TOKEN", "billing"}, {"SHOP_TOKEN", "shop"}},
       .files = {{"cert.pem", read_file(certificate.cert_file)}, {"key.pem", read_file(certificate.key_file)}}});
  gateway.dns().set("a.partners.example.com", {"127.0.0.1"});
  Client client(gateway.intake());
  ASSERT_TRUE(client.start_tls_client(authority.ca_file()));
  const auto status_of = [&](const std::string& target, const std::string& token) {
    return client.exchange(Submission{.target = target, .headers = {{"X-SAFE-Token", token}}}.request()).status;
  };
  EXPECT_EQ(status_of(partner.url_by_name("a.partners.example.com"), "shop"), 204);
  partner.await(1);
  EXPECT_EQ(status_of(partner.url(), "billing"), 403);
  EXPECT_EQ(status_of(partner.url_by_name("a.partners.example.com"), "guess"), 401);
}

TEST(Example, Failover) {
  Target primary(in_turn({answer(200), answer(422), answer(503)})), standby, desk;
  Gateway gateway({.config = example("failover", {{"primary", &primary}, {"standby", &standby}, {"desk", &desk}})});
  for (const char* body : {"good", "bad", "unlucky"}) gateway.await_state(gateway.post("/in/orders", body), "finished");
  EXPECT_THAT(bodies_at(primary), ElementsAre("good", "bad", "unlucky", "unlucky", "unlucky"));
  EXPECT_THAT(bodies_at(standby), ElementsAre("unlucky"));
  EXPECT_THAT(bodies_at(desk), ElementsAre("bad"));
  EXPECT_THAT(desk.first().header("X-Reason"), testing::HasSubstr("422"));
}

TEST(Example, FanOut) {
  Target search, audit;
  Gateway gateway({.config = example("fan-out", {{"search", &search}, {"audit", &audit}})});
  const std::string id = gateway.post("/in/events", "event");
  EXPECT_EQ(search.first().body, "event");
  EXPECT_EQ(audit.first().method + " " + audit.first().path, "PUT /events/" + id + "-2");
}

TEST(Example, Router) {
  Target crm, helpdesk;
  Gateway gateway({.config = example("router", {{"crm", &crm}, {"helpdesk", &helpdesk}})});
  gateway.post("/in/tickets", "lead", {{"X-Team", "sales"}});
  gateway.post("/in/tickets", "fault", {{"X-Team", "support"}});
  gateway.post("/in/tickets", "drill", {{"X-Team", "support"}, {"X-Test", "yes"}});
  gateway.await_state(gateway.post("/in/tickets", "stray", {{"X-Team", "legal"}}), "error");
  gateway.await_count("finished", 3);
  EXPECT_THAT(bodies_at(crm), ElementsAre("lead"));
  EXPECT_THAT(bodies_at(helpdesk), ElementsAre("fault"));
}

TEST(Example, Ordered) {
  Target books(in_turn({answer(503), answer(200)}));
  Gateway gateway({.config = example("ordered", {{"books", &books}})});
  for (const char* body : {"a", "b", "c"}) gateway.post("/in/ledger", body);
  gateway.await_count("finished", 3);
  EXPECT_THAT(bodies_at(books), ElementsAre("a", "a", "b", "c"));
}

TEST(Example, Schedule) {
  Target reports;
  const FaultInjector faults;
  faults.set_wall_clock("2030-07-01T04:00:00Z");
  Gateway gateway(
      {.config = filled(read_file(example_path("schedule")), {{"https://reports.example.com", reports.origin()}}),
       .environment = faults.environment()});
  faults.set_wall_clock("2030-07-01T04:30:00Z");
  EXPECT_EQ(reports.first().body, R"({"report": "sales", "due": "2030-07-01T06:30:00+02:00"})");
  EXPECT_EQ(reports.first().header("Content-Type"), "application/json");
}

}  // namespace
}  // namespace safegate::test
