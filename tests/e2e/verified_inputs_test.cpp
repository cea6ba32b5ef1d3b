// Inputs that verify signatures and store an event once, and outputs that sign and pass headers on.
#include "e2e/routing_support.h"
#include "support/paths.h"

namespace safegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kProviderSecret = "whsec_dGhlIHByb3ZpZGVyJ3Mgc2VjcmV0";
constexpr const char* kSpareSecret = "whsec_YSBzcGFyZSBzZWNyZXQh";
constexpr const char* kInnerSecret = "whsec_dGhlIGlubmVyIHNlY3JldCEh";

Json ask_provider(const Json& question) {
  const std::string script = std::string(paths.source) + "/tests/e2e/webhook_providers.mjs", mark = "result: ";
  const ProcessResult outcome = run({{"node", script, question.dump()}});
  require(outcome.exit_code == 0, "node failed; `make test-packages` installs what it needs: " + outcome.output);
  const std::string result = outcome.output.substr(outcome.output.find(mark) + mark.size());
  return Json::parse(result.substr(0, result.find('\n')));
}

struct ProviderEvent {
  std::string scheme;
  std::string id = "evt_1";
  // An id inside the event comes first, and must not be taken for the event's own.
  std::string body = R"({"data": {"id": "}\"", "event_id": [1]}, "id": ")" + id + R"(", "event_id": ")" + id + "\"}";
  std::string secret = kProviderSecret;
  int age = 0;  // In seconds.
  std::string path = "/in/in";

  Request request(const Headers& more = {}) const {
    Request made{.method = "POST", .path = path, .headers = more, .body = body};
    const Json headers =
        ask_provider({{"scheme", scheme}, {"secret", secret}, {"id", id}, {"body", body}, {"age", age}});
    for (const auto& header : headers.items()) made.headers.emplace_back(header.key(), header.value());
    return made;
  }
};

bool service_verifies(const std::string& scheme, const std::string& secret, const Request& request) {
  Json question = {{"scheme", scheme}, {"secret", secret}, {"body", request.body}};
  for (auto [name, value] : request.headers) {
    for (char& c : name) c = static_cast<char>(std::tolower(c));
    question["headers"][name] = request.header(name);
  }
  return ask_provider(question);
}

std::string scheme_table(const std::string& scheme, const std::string& first, const std::string& second) {
  return "{ scheme = '" + scheme + "', secrets = ['" + first + "', '" + second + "']" +
         (scheme == "hmac" ? ", header = 'X-Signature', hash = 'SHA512', encoding = 'base64', prefix = 'HMAC ' }"
                           : " }");
}

std::string verified_input(const std::string& scheme, const std::string& more = "", const std::string& name = "in") {
  return "[input." + name +
         "]\ntype = 'http'\nto = 'main'\nverify = " + scheme_table(scheme, kSpareSecret, kProviderSecret) + "\n" +
         more + "\n";
}

// Returns the id of the message that holds the event.
std::string deliver_event(const Gateway& gateway, const Request& request) {
  const Response response = gateway.exchange(request);
  EXPECT_EQ(response.status, 200) << response.body;
  EXPECT_EQ(response.body, "");
  return response.id();
}

long refused_for(const Gateway& gateway, const std::string& reason) {
  return gateway.metric("refused_total{reason=\"" + reason + "\"}");
}

class ProviderScheme : public testing::TestWithParam<std::string> {};

TEST_P(ProviderScheme, VerifiesStoresOnceAndSignsAnew) {
  const std::string& scheme = GetParam();
  Target service;
  Gateway gateway(
      {.config = "ingress.tokens = ['t']\n" + verified_input(scheme, scheme == "hmac" ? "dedup = '/id'" : "") +
                 http_output("main", service.url(),
                             "pass_headers = '*'\nsign = " + scheme_table(scheme, kInnerSecret, kSpareSecret))});
  ProviderEvent event{scheme};
  const Request genuine = event.request();
  Request altered = genuine;
  altered.body += " ";
  EXPECT_EQ(gateway.exchange(altered).status, 401);
  EXPECT_EQ(gateway.exchange(ProviderEvent{.scheme = scheme, .secret = kInnerSecret}.request()).status, 401);
  EXPECT_EQ(gateway.exchange({.method = "POST", .path = "/in/in", .headers = {{"X-SAFE-Token", "t"}}}).status, 401);
  EXPECT_EQ(refused_for(gateway, "bad_signature"), 3);
  EXPECT_EQ(gateway.metric("accepted_total"), 0);

  const std::string id = deliver_event(gateway, genuine);
  gateway.await_state(id, "finished");
  EXPECT_EQ(service.first().body, event.body);
  EXPECT_TRUE(service_verifies(scheme, kInnerSecret, service.first()));

  gateway.crash_and_restart();
  event.body += "\n";
  EXPECT_EQ(deliver_event(gateway, event.request()), id);
  EXPECT_NE(deliver_event(gateway, ProviderEvent{scheme, "evt_2"}.request()), id);
  EXPECT_EQ(gateway.metric("accepted_total"), 1);
}

INSTANTIATE_TEST_SUITE_P(Schemes, ProviderScheme,
                         testing::Values("standard", "stripe", "github", "shopify", "slack", "hmac"),
                         [](const auto& each) { return each.param; });

TEST(VerifiedInput, RefusesATimestampOutsideTheToleranceUntilAReloadWidensIt) {
  Target service;
  for (const char* scheme : {"standard", "stripe", "slack"}) {
    const std::string config = verified_input(scheme) + http_output("main", service.url());
    Gateway gateway({.config = config});
    const Request old = ProviderEvent{.scheme = scheme, .age = 900}.request();
    const Response refusal = gateway.exchange(old);
    EXPECT_EQ(refusal.status, 401);
    EXPECT_THAT(refusal.body, HasSubstr("verify.tolerance"));
    EXPECT_EQ(gateway.exchange(ProviderEvent{.scheme = scheme, .age = -900}.request()).status, 401);
    EXPECT_EQ(refused_for(gateway, "stale_signature"), 2);
    reload_with(gateway, filled(config, {{"{ scheme", "{ tolerance = '1h', scheme"}}));
    deliver_event(gateway, old);
  }
}

TEST(VerifiedInput, AnswersSlacksChecksWithoutStoringThem) {
  Target service;
  Gateway gateway({.config = verified_input("slack") + http_output("main", service.url())});
  Request check =
      ProviderEvent{.scheme = "slack", .body = R"({"challenge":"<b>1","type":"url_verification"})"}.request();
  const Response response = gateway.exchange(check);
  EXPECT_EQ(response.status, 200);
  EXPECT_EQ(response.body, "<b>1");
  EXPECT_THAT(response.header("Content-Type"), HasSubstr("text/plain"));
  check.headers.clear();
  EXPECT_EQ(gateway.exchange(check).status, 401);
  EXPECT_EQ(gateway.exchange({.method = "POST", .path = "/in/in", .body = "ssl_check=1&token=x"}).status, 200);
  EXPECT_EQ(gateway.metric("accepted_total"), 0);

  // A slash command has no event id, so only the very same request is a repeat.
  ProviderEvent command{.scheme = "slack", .body = "command=%2Fdeploy&text=url_verification"};
  const Request first = command.request();
  const std::string id = deliver_event(gateway, first);
  EXPECT_EQ(deliver_event(gateway, first), id);
  command.age = -60;
  EXPECT_NE(deliver_event(gateway, command.request()), id);
}

TEST(VerifiedInput, IgnoresTheHeadersThatWouldSteerTheMessage) {
  Target service;
  Gateway gateway({.config = verified_input("github") + http_output("main", service.url())});
  const Request plain = ProviderEvent{"github"}.request();
  Request steered = plain;
  for (const char* name : {"Delay", "Flow", "Order-Key", "Dedup-Key", "Target-URI", "Unheard-Of"}) {
    steered.headers.emplace_back(std::string("X-SAFE-") + name, "300d");
  }
  const std::string id = deliver_event(gateway, steered);
  gateway.await_state(id, "finished");
  EXPECT_THAT(gateway.admin("/api/messages/" + id).body, testing::Not(HasSubstr("300d")));
  EXPECT_EQ(gateway.property(id, "http:header:x-hub-signature-256"), "***");
  EXPECT_EQ(deliver_event(gateway, plain), id);
}

TEST(VerifiedInput, KeepsEventIdsForEachInputAndTakesThemWhereDedupSays) {
  Target service;
  Gateway gateway({.config = verified_input("github") + verified_input("github", "", "other") +
                             verified_input("github", "dedup = 'body'", "by_body") +
                             verified_input("github", "dedup = false", "all") + http_output("main", service.url())});
  const Request genuine = ProviderEvent{"github"}.request();
  const auto send = [&](const std::string& input, const std::string& delivery) {
    Request request{.method = "POST", .path = "/in/" + input, .body = genuine.body};
    request.headers = {{"X-Hub-Signature-256", genuine.header("X-Hub-Signature-256")}};
    if (!delivery.empty()) request.headers.emplace_back("X-GitHub-Delivery", delivery);
    return deliver_event(gateway, request);
  };
  EXPECT_NE(send("in", "1"), send("other", "1"));
  EXPECT_NE(send("in", "1"), send("in", "2"));
  EXPECT_EQ(send("in", ""), send("in", ""));
  EXPECT_EQ(send("by_body", "1"), send("by_body", "2"));
  EXPECT_NE(send("all", "1"), send("all", "1"));
}

TEST(VerifiedInput, DedupWithoutVerifyIsKeptForEachSender) {
  Target service;
  Gateway gateway({.config = "sender.a = { token = 'a', inputs = 'in' }\nsender.b = { token = 'b', inputs = 'in' }\n" +
                             input_to("'main'") + "dedup = '/events/1/id'\n" + http_output("main", service.url())});
  const auto send = [&](const char* token, const char* body) {
    return gateway.post("/in/in", body, {{"X-SAFE-Token", token}});
  };
  const std::string id = send("a", R"({"events": [{"id": 1}, {"id": 7}]})");
  EXPECT_EQ(send("a", R"({"events":[2,{"id":7}]})"), id);
  EXPECT_NE(send("b", R"({"events":[2,{"id":7}]})"), id);
  for (const char* without_id : {R"({"events":[{"id":7}]})", R"({"events":[2,{"id":"7)", R"({"events":["\)", ""}) {
    EXPECT_NE(send("a", without_id), send("a", without_id));
  }
}

TEST(VerifiedInput, AloneLetsIntakeLeaveLoopbackAndClosesTheRest) {
  Target service;
  const std::string routes =
      "admin.listen = '127.0.0.1:0'\n" + verified_input("stripe") + http_output("main", service.url());
  Gateway gateway({.config = "ingress.listen = '127.0.0.1:0'\n" + routes, .bare = true});
  // A reload applies the rules for the new address, while the socket stays on loopback.
  const std::string config = "ingress.listen = '0.0.0.0:0'\n" + routes;
  reload_with(gateway, config);
  const auto send = [&](const Request& request) { return gateway.exchange(request); };
  EXPECT_EQ(send(ProviderEvent{"stripe"}.request()).status, 200);
  const Response stranger = send(Submission{.target = service.url()}.request());
  EXPECT_EQ(stranger.status, 401);
  for (const char* path : {"/in/in", "/in/none"}) {
    const Response response = send({.method = "POST", .path = path, .headers = {{"Stripe-Signature", "t=1,v1=00"}}});
    EXPECT_EQ(response.status, 401);
    EXPECT_EQ(response.body, stranger.body);
  }
  gateway.write_config(config + "[input.open]\ntype = 'http'\nto = 'main'\n");
  EXPECT_THAT(gateway.admin("/api/reload", "POST").body, HasSubstr("not a loopback address"));
}

TEST(VerifiedInput, MistakesInTheSettingsAreNamed) {
  Gateway gateway({.start = false});
  gateway.write_config(R"(
    sender.shop = { token = "t", inputs = ["a"] }
    input.a = { type = "http", to = "out", verify = { scheme = "github", secrets = [" "], tolerance = "1m" } }
    input.b = { type = "http", to = "out", verify = { scheme = "hmac", secrets = [] }, dedup = "id" }
    input.c = { type = "http", to = "out", verify = { scheme = "standard", secrets = "hunter2", hash = "sha1" } }
    input.d = { type = "http", to = "out", verify = "stripe" }
    [output.out]
    type = "http"
    url = "http://127.0.0.1:1/"
    sign = { scheme = "stripe", secrets = "s" }
    headers = { stripe-signature = "x" }
    pass_headers = ["a, b", "Host"]
  )");
  const std::string output = run_safegate({"check", "--config", gateway.config_file()}).output;
  for (const char* mistake : {"takes a signature in place of a token", "anyone could sign", "signs no timestamp",
                              "input.b.verify.header", "expected 1 to 8 secrets", "expected a JSON Pointer",
                              "expected whsec_", "the scheme decides this", "input.d.verify: expected a table",
                              "`sign` writes this header", "expected one header's name", "never passed on"}) {
    EXPECT_THAT(output, HasSubstr(mistake));
  }
  EXPECT_THAT(output, testing::Not(HasSubstr("hunter2")));
}

TEST(Signing, AnOutputSignsEachAttemptBesideItsDestinationAndDropsTheSignatureThatCame) {
  Target service(in_turn({answer(503), answer(200)}));
  Gateway gateway(
      {.config = verified_input("github") +
                 http_output("main", service.url(),
                             "retry = { interval = '1100ms', backoff = 'fixed' }\npass_headers = 'x-*'\nsign = " +
                                 scheme_table("stripe", kSpareSecret, kInnerSecret)) +
                 "[destination.'" + service.origin() + "']\nsign = '" + kSpareSecret + "'\n"});
  deliver_event(gateway, ProviderEvent{"github"}.request());
  const std::vector<Request> got = service.await(2);
  EXPECT_NE(got[0].header("Stripe-Signature"), got[1].header("Stripe-Signature"));
  EXPECT_TRUE(service_verifies("stripe", kInnerSecret, got[1]));
  EXPECT_TRUE(service_verifies("standard", kSpareSecret, got[1]));
  EXPECT_EQ(got[1].header("X-GitHub-Delivery"), "evt_1");
  EXPECT_FALSE(got[1].has("X-Hub-Signature-256"));
}

TEST(PassHeaders, PassesWhatMatchesButNothingOfTheGatewaysAndNoCredentialByWildcard) {
  Target all, some;
  Gateway gateway({.config = input_to("['all', 'some']") +
                             http_output("all", all.url(), "pass_headers = '*'\nheaders = { X-Own = 'own' }") +
                             http_output("some", some.url(), "pass_headers = [' X-Git?ub-* ', 'Authorization']")});
  gateway.post("/in/in", "hello",
               {{"x-github-event", "a"},
                {"X-GitHub-Event", "b"},
                {"X-Own", "sent"},
                {"Authorization", "Basic x"},
                {"Cookie", "c"},
                {"X-SAFE-Order-Key", "k"},
                {"Content-Type", "text/x"},
                {"User-Agent", "hook"}});
  const Request wide = all.first(), narrow = some.first();
  EXPECT_EQ(wide.header("X-Own") + " " + wide.header("Content-Type") + " " + wide.header("User-Agent"),
            "own text/x hook");
  EXPECT_THAT(header_values(wide.headers, "Host"), ElementsAre(all.endpoint().text()));
  for (const char* name : {"Authorization", "Cookie", "X-SAFE-Order-Key"}) EXPECT_FALSE(wide.has(name)) << name;
  EXPECT_EQ(narrow.header("X-GitHub-Event"), "a, b");
  EXPECT_EQ(narrow.header("Authorization"), "Basic x");
  EXPECT_FALSE(narrow.has("X-Own"));
}

TEST(Example, ReceivingWebhooks) {
  Target billing, builds;
  Gateway gateway({.config = filled(read_file(std::string(paths.source) + "/examples/receiving-webhooks.toml"),
                                    {{"https://billing.example.com", billing.origin()},
                                     {"https://builds.example.com", builds.origin()}})});
  deliver_event(gateway, ProviderEvent{.scheme = "stripe", .secret = "replace me", .path = "/in/stripe"}.request());
  const ProviderEvent push{.scheme = "github", .secret = "the old secret", .path = "/in/github"};
  deliver_event(gateway, push.request({{"X-GitHub-Event", "push"}}));
  EXPECT_TRUE(service_verifies("stripe", "replace me too", billing.first()));
  EXPECT_EQ(builds.first().header("X-GitHub-Event"), "push");
}

}  // namespace
}  // namespace safegate::test
