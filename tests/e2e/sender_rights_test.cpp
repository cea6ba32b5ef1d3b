// Who may see and mend the http-safe messages of named senders.
#include <set>

#include "e2e/health_support.h"
#include "e2e/sender_support.h"

namespace safegate::test::api {
namespace {

// Two named senders and an anonymous one each have a message in the Error Queue. There is a user for each one's locker,
// whose name and token are the locker's name.
class SenderRights : public testing::Test {
 protected:
  static std::string config() {
    std::string text = "ingress.tokens = ['default-token']\nalerts.backlog = { warning = '0s' }\n" +
                       sender_table("billing") + sender_table("shop");
    for (const std::string& name : lockers()) {
      text += "[user." + name + "]\ntoken = '" + name + "'\nrights." + name +
              " = ['read_messages', 'modify_messages', 'control']\n";
    }
    return text;
  }
  static Ids lockers() { return {"default", "billing", "shop"}; }

  SenderRights() {
    for (const std::string& name : lockers()) {
      failed[name] = gateway.submit(from(name, {.target = target.url(), .body = "of " + name}));
      gateway.await_error(failed[name]);
    }
  }

  Response as(const std::string& user, const std::string& path, const std::string& method = "GET",
              const Json& body = {}) const {
    return Client(gateway.admin_endpoint())
        .exchange({method, path, {{"Authorization", "Bearer " + user}}, body.is_null() ? "" : body.dump()});
  }
  Json data_as(const std::string& user, const std::string& path, const std::string& method = "GET",
               const Json& body = {}) const {
    return Json::parse(as(user, path, method, body).body).at("data");
  }
  Ids found_by(const std::string& user, const std::string& query) const {
    Ids ids;
    for (const Json& row : data_as(user, "/api/messages?" + query)) ids.push_back(row.at("id"));
    return ids;
  }

  Target target{answer(500)};
  Gateway gateway{{.config = config()}};
  std::map<std::string, std::string> failed;
};

TEST_F(SenderRights, EachUserFindsReadsAndCountsOnlyTheirOwn) {
  EXPECT_FALSE(gateway.logged("check its spelling"));
  for (const std::string& user : lockers()) {
    SCOPED_TRACE(user);
    for (const char* query : {"", "queue=error", "text=of", "output=forward&status=500"}) {
      EXPECT_THAT(found_by(user, query), ElementsAre(failed[user])) << query;
    }
    for (const auto& [owner, id] : failed) {
      EXPECT_EQ(as(user, "/api/messages/" + id).status, owner == user ? 200 : 403);
      EXPECT_EQ(as(user, "/api/messages/" + id + "/body").status, owner == user ? 200 : 403);
    }
    EXPECT_EQ(data_as(user, "/api/errorqueue/count"), 1);
    EXPECT_EQ(data_as(user, "/api/status").at("error"), 1);
    const Json groups = data_as(user, "/api/errorqueue/groups");
    ASSERT_EQ(groups.size(), 1U);
    EXPECT_EQ(groups[0].at("count"), 1);
    EXPECT_THAT(as(user, "/api/health").body, HasSubstr("The Error Queue has 1 message from forward"));
    EXPECT_EQ(data_as(user, "/api/user").at("lockers").at(0).at("name"), user);
  }
  EXPECT_THAT(found_by("billing", "sender=shop"), IsEmpty());
  EXPECT_EQ(gateway.api("/api/errorqueue/groups").at(0).at("count"), 3);
}

TEST_F(SenderRights, EachUserMendsOnlyTheirOwn) {
  target.behave(answer(200));
  for (const char* user : {"default", "shop"}) {
    const std::string path = "/api/messages/" + failed["billing"];
    for (const char* action : {"/reprocess", "/reinject", "/cancel"})
      EXPECT_EQ(as(user, path + action, "POST").status, 403);
    EXPECT_EQ(as(user, path, "DELETE").status, 403);
  }
  const std::string job = data_as("billing", "/api/jobs", "POST", {{"action", "reprocess"}, {"all", true}}).at("id");
  ASSERT_TRUE(eventually([&] { return data_as("billing", "/api/jobs/" + job).at("state") == "done"; }));
  EXPECT_EQ(data_as("billing", "/api/jobs/" + job).at("matched"), 1);
  gateway.await_state(failed["billing"], "finished");
  EXPECT_EQ(as("shop", "/api/messages/" + failed["shop"] + "/redirect", "POST", {{"to", "forward"}}).status, 200);
  gateway.await_state(failed["shop"], "finished");
  EXPECT_EQ(gateway.state(failed["default"]), "error");
  EXPECT_EQ(as("shop", "/api/messages/" + failed["shop"], "DELETE").status, 200);
  // Stopping the output, or pausing a destination, would hold up the other senders' messages.
  EXPECT_EQ(as("billing", "/api/components/forward/stop", "POST").status, 403);
  EXPECT_EQ(as("default", "/api/destinations/pause", "POST", {{"destination", target.origin()}}).status, 403);
}

TEST_F(SenderRights, ACallbackIsItsSendersToo) {
  Target good, caller(answer(400));
  const std::string id = gateway.submit(from("shop", {.target = good.url(), .callback = caller.url()}));
  gateway.await_error(id);
  EXPECT_THAT(found_by("shop", "output=callback"), ElementsAre(id));
  EXPECT_THAT(found_by("default", "output=callback"), IsEmpty());
  EXPECT_EQ(as("default", "/api/messages/" + id + "-callback/body").status, 403);
  caller.behave(answer(200));
  EXPECT_EQ(as("shop", "/api/messages/" + id + "-callback/reprocess", "POST").status, 200);
  gateway.await_state(id, "finished");
}

TEST_F(SenderRights, WhatWaitsItsLastErrorAndItsAlertsAreShownOnlyToItsOwnUsers) {
  target.behave(answer(418));
  const std::string id = gateway.submit(from("shop", {.target = target.url(), .retries = 1, .interval = "1h"}));
  gateway.await_events(id, "attempt");
  const Json backlog = data_as("shop", "/api/backlogs").at(0);
  EXPECT_EQ(backlog.at("last_error_copy"), id);
  const std::string text = backlog.at("last_error");
  for (const char* user : {"default", "billing"}) {
    EXPECT_THAT(data_as(user, "/api/backlogs"), IsEmpty());
    EXPECT_EQ(data_as(user, "/api/status").at("queued"), 0);
    for (const char* path : {"/api/health", "/api/components", "/api/destinations"}) {
      EXPECT_THAT(as(user, path).body, Not(HasSubstr(text))) << user << path;
    }
  }
  EXPECT_THAT(gateway.admin("/api/destinations").body, HasSubstr(text));

  const auto alerts_of = [&](const std::string& user) {
    std::set<std::string> alerts;
    for (const Json& alert : data_as(user, "/api/alerts"))
      alerts.insert(alert.at("name").get<std::string>() + " " + alert.at("sender").dump());
    return alerts;
  };
  ASSERT_TRUE(eventually([&] { return alerts_of("shop").size() == 2; }));
  EXPECT_THAT(alerts_of("shop"), ElementsAre(R"(backlog "shop")", R"(error_queue "shop")"));
  EXPECT_TRUE(eventually([&] { return alerts_of("default") == std::set<std::string>{"error_queue null"}; }));
  EXPECT_TRUE(eventually([&] { return gateway.logged("waiting at forward (sender shop)"); }));
}

TEST_F(SenderRights, HealthGoesByEachUsersOwnWaitingMessages) {
  Target own(answer(418));
  const std::string id = gateway.submit(from("shop", {.target = own.url(), .retries = 1, .interval = "1h"}));
  gateway.await_events(id, "attempt");
  EXPECT_THAT(problems_in(data_as("shop", "/api/health")), testing::Contains("failing forward " + own.origin()));
  EXPECT_EQ(data_as("shop", "/api/health").at("problems").at(0).at("status"), 418);
  const Json rows = data_as("shop", "/api/destinations");
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].at("health"), "failing");
  for (const char* user : {"default", "billing"}) {
    EXPECT_THAT(data_as(user, "/api/destinations"), IsEmpty());
    EXPECT_THAT(as(user, "/api/health").body, Not(HasSubstr(own.origin())));
  }
  EXPECT_EQ(data_as("default", "/api/components/forward").at("health"), "healthy");

  // With no named sender left, the user of `default` has every locker.
  reload_as(gateway, "[user.default]\ntoken = 'default'\nrights.default = ['read_messages']\n");
  EXPECT_THAT(data_as("default", "/api/destinations"), IsEmpty());
  EXPECT_EQ(data_as("default", "/api/components/forward").at("last_error"), nullptr);
  for (const std::string& each : {id, failed["shop"], failed["billing"]}) act(gateway, each, "cancel");
  EXPECT_THAT(as("default", "/api/destinations").body, HasSubstr(target.origin()));
}

TEST_F(SenderRights, TheMessagesOfARemovedSenderAreTheSuperusersAlone) {
  std::string without = config();
  without.erase(without.find(sender_table("shop")), sender_table("shop").size());
  reload_as(gateway, without);
  EXPECT_THAT(found_by("shop", ""), IsEmpty());
  EXPECT_THAT(found_by("default", ""), ElementsAre(failed["default"]));
  EXPECT_THAT(ids_found(gateway, "sender=shop"), ElementsAre(failed["shop"]));
}

}  // namespace
}  // namespace safegate::test::api
