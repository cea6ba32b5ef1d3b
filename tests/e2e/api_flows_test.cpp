// Listing, pausing and resuming flows, and the paging that flows share with destinations.
#include "cli_support.h"
#include "health_support.h"

namespace safegate::test::api {
namespace {

// Each sender's and user's token is their name.
constexpr const char* kFlowsConfig = R"(
  ingress.tokens = ['anonymous']
  [sender.billing]
  token = 'billing'
  [sender.shop]
  token = 'shop'
  [user.billing-ops]
  token = 'billing-ops'
  rights = { billing = ['read_messages', 'control'] }
  [user.billing-guard]
  token = 'billing-guard'
  rights = { billing = ['control'] }
  [user.default-ops]
  token = 'default-ops'
  rights = { default = ['read_messages', 'control'] }
)";

// Returns each row as "sender/flow".
Ids flow_names(const std::vector<Json>& rows) {
  Ids names;
  for (const Json& row : rows) {
    names.push_back((row.at("sender").is_null() ? "" : row.at("sender").get<std::string>()) + "/" +
                    row.at("flow").get<std::string>());
  }
  return names;
}

struct ApiFlows : testing::Test {
  Submission in_flow(const std::string& sender, const std::string& flow, Headers headers = {}) const {
    headers.insert(headers.end(), {{"X-SAFE-Token", sender}, {"X-SAFE-Flow", flow}});
    return {.target = target.url(), .retries = 1, .interval = "1h", .headers = headers, .body = sender + "/" + flow};
  }
  Submission delayed(const std::string& sender, const std::string& flow) const {
    return in_flow(sender, flow, {{"X-SAFE-Delay", "1h"}});
  }
  Response steer(const std::string& verb, const std::string& body, const std::string& user = "") const {
    const Headers headers = {{"Authorization", "Bearer " + (user.empty() ? gateway.admin_token() : user)}};
    return Client(gateway.admin_endpoint()).exchange({"POST", "/api/flows/" + verb, headers, body});
  }
  Ids listed(const std::string& query) const { return flow_names(rows_listed(gateway, "/api/flows?" + query)); }

  Target target;
  Gateway gateway{{.config = kFlowsConfig}};
};

TEST_F(ApiFlows, APauseHoldsOneSendersFlowOverARestartUntilItIsResumed) {
  const std::string flow = "café ://7";
  EXPECT_THAT(output_of(gateway, {"flows", "pause", flow, "--sender", "billing"}), HasSubstr("of billing is paused"));
  const std::string held = gateway.submit(in_flow("billing", flow));
  gateway.crash_and_restart();
  for (const Submission& other : {in_flow("shop", flow), in_flow("anonymous", flow), in_flow("billing", "other")}) {
    gateway.await_state(gateway.submit(other), "finished");
  }
  EXPECT_THAT(bodies_at(target), Not(testing::Contains("billing/" + flow)));
  const Json paused = json_of(gateway, {"flows", "--paused"});
  ASSERT_THAT(flow_names(paused), ElementsAre("billing/" + flow));
  EXPECT_EQ(paused[0].at("backlog"), 1);
  EXPECT_EQ(paused[0].at("health"), "paused");
  EXPECT_EQ(paused[0].at("oldest_received_at"), gateway.api("/api/messages/" + held).at("received_at"));
  EXPECT_THAT(output_of(gateway, {"status"}), AllOf(HasSubstr("1 flow is paused."), HasSubstr("flows --paused")));

  EXPECT_THAT(output_of(gateway, {"flows", "resume", flow}), HasSubstr("add --sender billing"));
  output_of(gateway, {"flows", "resume", flow, "--sender", "billing"});
  gateway.await_state(held, "finished");
  EXPECT_THAT(problems_of(gateway), IsEmpty());
}

TEST_F(ApiFlows, ARowHasTheLimitsTheAttemptsInFlightAndTheLastError) {
  target.behave(answer(503));
  target.hold();
  const Headers limits = {{"X-SAFE-Flow-Concurrency", "1"}, {"X-SAFE-Flow-Rate", "30/m"}};
  const std::string id = gateway.submit(in_flow("billing", "a", limits));
  gateway.submit(delayed("billing", "b"));
  target.await(1);
  const Json row = gateway.api("/api/flows").at(0);
  EXPECT_EQ(row.at("in_flight"), 1);
  EXPECT_EQ(row.at("concurrency"), 1);
  EXPECT_EQ(row.at("rate"), "30/m");

  target.release();
  gateway.await_events(id, "attempt");
  gateway.restart();
  EXPECT_THAT(listed("troubled=true"), ElementsAre("billing/a"));
  EXPECT_THAT(listed("troubled=false"), ElementsAre("billing/b"));
  EXPECT_THAT(output_of(gateway, {"flows"}), testing::ContainsRegex("billing +a +1 .* failing .*503"));
  for (const char* path : {"/api/flows", "/api/destinations"}) {
    EXPECT_THAT(data_for(gateway, "billing-ops", path).at(0).at("last_error").dump(), HasSubstr("503")) << path;
    const Json guarded = data_for(gateway, "billing-guard", path).at(0);
    EXPECT_EQ(guarded.at("health"), "failing") << path;
    EXPECT_EQ(guarded.at("last_error"), nullptr) << path;
  }
}

TEST_F(ApiFlows, AUserSeesAndSteersOnlyThoseOfTheirLockers) {
  for (const char* sender : {"anonymous", "billing", "shop", "shop"}) gateway.submit(delayed(sender, "a"));
  EXPECT_THAT(flow_names(data_for(gateway, "billing-ops", "/api/flows")), ElementsAre("billing/a"));
  EXPECT_EQ(data_for(gateway, "billing-ops", "/api/flows").at(0).at("may_control"), true);
  EXPECT_THAT(flow_names(data_for(gateway, "default-ops", "/api/flows")), ElementsAre("/a"));
  EXPECT_EQ(data_for(gateway, "default-ops", "/api/flows").at(0).at("may_control"), false);
  EXPECT_EQ(data_for(gateway, "billing-ops", "/api/destinations").at(0).at("backlog"), 1);
  EXPECT_EQ(gateway.api("/api/destinations").at(0).at("backlog"), 4);

  EXPECT_THAT(steer("pause", R"({"sender": "shop", "flow": "a"})", "billing-ops"), IsRefusal(403, "shop"));
  EXPECT_THAT(steer("pause", R"({"flow": "a"})", "default-ops"), IsRefusal(403, "every"));
  EXPECT_EQ(steer("pause", R"({"sender": "billing", "flow": "a"})", "billing-guard").status, 200);
  EXPECT_THAT(listed("paused=true"), ElementsAre("billing/a"));
  EXPECT_THAT(problems_in(data_for(gateway, "billing-ops", "/api/health")), ElementsAre("flows_paused"));
  EXPECT_THAT(problems_in(data_for(gateway, "default-ops", "/api/health")), IsEmpty());
}

TEST_F(ApiFlows, ASendersOpenBreakerShowsOnlyToThoseWhoSeeItsMessages) {
  target.behave(answer(503));
  gateway.write_config(std::string(kFlowsConfig) + R"(
    [destination.default]
    breaker = { failures = 1, cooldown = '1h' }
    [output.forward]
    breaker = { failures = 1, cooldown = '1h' })");
  gateway.api("/api/reload", "POST");
  gateway.await_error(gateway.submit({.target = target.url(), .headers = {{"X-SAFE-Token", "shop"}}}));
  for (const char* sender : {"billing", "anonymous"}) gateway.submit(delayed(sender, "a"));

  EXPECT_THAT(output_of(gateway, {"status"}),
              AllOf(HasSubstr(target.origin() + " is open for shop,"), HasSubstr("forward is open for shop,")));
  for (const char* user : {"billing-ops", "default-ops"}) {
    EXPECT_THAT(problems_in(data_for(gateway, user, "/api/health")), IsEmpty()) << user;
    EXPECT_EQ(data_for(gateway, user, "/api/destinations").at(0).at("breaker"), "closed") << user;
  }
  EXPECT_EQ(data_for(gateway, "default-ops", "/api/components/forward").at("breaker"), "closed");

  gateway.await_error(gateway.submit({.target = target.url(), .headers = {{"X-SAFE-Token", "billing"}}}));
  EXPECT_THAT(data_for(gateway, "billing-ops", "/api/health").dump(), HasSubstr("is open for billing, so"));
}

TEST_F(ApiFlows, AnOrderIsReadAsPeopleWriteItOrRefusedWithTheReason) {
  for (const char* order : {R"({"flow": " a "})", R"({"sender": null, "flow": "b"})", R"({"sender": "", "flow": 7})",
                            R"({"sender": "shop", "flow": "a"})"}) {
    EXPECT_EQ(steer("pause", order).status, 200) << order;
  }
  EXPECT_THAT(listed("sender="), ElementsAre("/7", "/a", "/b"));
  EXPECT_THAT(steer("pause", R"({"sender": "shop"})"), IsRefusal(400, "flow is missing"));
  EXPECT_THAT(steer("pause", R"({"flow": "a\nb"})"), IsRefusal(400, "control character"));
  EXPECT_THAT(steer("pause", R"({"flows": "a"})"), IsRefusal(400, "did you mean 'flow'"));
  EXPECT_THAT(steer("pause", R"({"sender": "biling", "flow": "a"})"), IsRefusal(400, "did you mean 'billing'"));
  EXPECT_THAT(gateway.admin("/api/flows?paused=maybe"), IsRefusal(400, "paused"));
  for (const char* cursor : {"x", "AAAA", "AAAAAAAAAAAAAAAAAAAAAA", "%25"}) {
    EXPECT_THAT(gateway.admin(std::string("/api/flows?cursor=") + cursor), IsRefusal(400, "cursor"));
  }

  gateway.write_config("");
  gateway.api("/api/reload", "POST");
  EXPECT_EQ(steer("resume", R"({"sender": "shop", "flow": "a"})").status, 200);
  EXPECT_THAT(listed("sender=shop&paused=true"), IsEmpty());
}

TEST_F(ApiFlows, PagesOfFlowsAndOfDestinationsHaveEachRowOnce) {
  constexpr size_t kWaiting = 700, kFirst = 1000;
  const auto origin = [](size_t number) { return "http://127.0.0.1:" + std::to_string(number); };
  gateway.submit_each(kWaiting, [&](size_t i) {
    Submission submission = delayed(i + 1 < kWaiting ? "billing" : "shop", std::to_string(kFirst + i * 2));
    submission.target = origin(kFirst + i * 2);
    return submission.request();
  });
  // The stores know nothing of some of these, and a backlog of the others.
  for (size_t number = kFirst + 1; number < kFirst + 30; number += 3) {
    steer("pause", Json{{"sender", "billing"}, {"flow", number}}.dump());
    gateway.api("/api/destinations/pause", "POST", Json{{"destination", origin(number)}}.dump());
  }
  for (const auto& [path, field] : {std::pair("/api/flows?", "flow"), std::pair("/api/destinations?", "destination")}) {
    Ids keys;
    for (const Json& row : rows_listed(gateway, path + std::string("limit=47"))) keys.push_back(row.at(field));
    EXPECT_EQ(keys.size(), kWaiting + 5) << path;
    EXPECT_EQ(std::ranges::adjacent_find(keys, std::ranges::greater_equal()), keys.end()) << path;
    EXPECT_EQ(rows_listed(gateway, path + std::string("limit=3&troubled=true")).size(), 10U) << path;
    EXPECT_EQ(rows_listed(gateway, path + std::string("limit=1&search=2398")).size(), 1U) << path;
    EXPECT_EQ(Json::parse(gateway.admin(path + std::string("limit=705")).body).at("next"), nullptr) << path;
  }
  EXPECT_THAT(listed("sender=shop"), ElementsAre("shop/2398"));
  EXPECT_THAT(listed("sender=bill"), IsEmpty());

  const std::string cursor = Json::parse(gateway.admin("/api/flows?limit=1").body).at("next");
  gateway.restart();
  EXPECT_THAT(flow_names(gateway.api("/api/flows?limit=1&cursor=" + cursor)), ElementsAre("billing/1001"));
}

}  // namespace
}  // namespace safegate::test::api
