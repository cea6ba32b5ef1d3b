// What the admin API shows of the webhooks inputs, and the portal's files.
#include "health_support.h"

namespace safegate::test::api {
namespace {

class ApiApplications : public testing::Test {
 protected:
  Json create(const std::string& path, const Json& body) const {
    const Response response =
        gateway.exchange({"POST", path, {{"X-SAFE-Token", "the-token-of-the-shop"}}, body.dump()});
    EXPECT_EQ(response.status, 201) << response.body;
    return Json::parse(response.body);
  }

  std::string add_application(const std::string& input, const std::string& uid) const {
    return create("/in/" + input + "/api/v1/app", {{"name", "A customer"}, {"uid", uid}}).at("id");
  }

  Response as_lab(const std::string& path) const {
    return Client(gateway.admin_endpoint()).exchange({"GET", path, {{"Authorization", "Bearer lab-token"}}});
  }

  std::vector<std::string> ids_in_pages(const std::string& query) const {
    std::vector<std::string> ids;
    for (std::string cursor;;) {
      const Json page = Json::parse(gateway.admin("/api/applications?" + query + cursor).body);
      for (const Json& row : page.at("data")) ids.push_back(row.at("id"));
      if (page.at("next").is_null()) return ids;
      cursor = "&cursor=" + page.at("next").get<std::string>();
    }
  }

  Gateway gateway{{.config = R"(
    admin.audit = 'audit.jsonl'
    ingress.tokens = ['the-token-of-the-shop']
    [input.hooks]
    type = 'webhooks'
    targets = { allow = ['127.0.0.1'] }
    on_event = 'error_queue'
    [input.hooks-lab]
    type = 'webhooks'
    locker = 'lab'
    [user.lab]
    token = 'lab-token'
    rights = { lab = ['read_messages'] }
  )"}};
};

TEST_F(ApiApplications, ArePagedOverAllInputsAndFoundByIdOrUid) {
  std::vector<std::string> ids;
  for (const char* input : {"hooks", "hooks-lab"}) {
    for (const char* uid : {"a", "b", "c"}) ids.push_back(add_application(input, uid));
  }
  for (const std::string limit : {"1", "2", "3", "4", "100"}) EXPECT_EQ(ids_in_pages("limit=" + limit), ids);
  EXPECT_EQ(ids_in_pages("limit=2&input=hooks-lab"), std::vector(ids.begin() + 3, ids.end()));
  EXPECT_THAT(ids_in_pages("limit=1&application=b"), ElementsAre(ids[1], ids[4]));
  EXPECT_THAT(ids_in_pages("application=" + ids[5]), ElementsAre(ids[5]));
  EXPECT_THAT(ids_in_pages("application=app_" + std::string(2000, 'x')), IsEmpty());

  EXPECT_EQ(gateway.api("/api/applications/" + ids[3]).at("uid"), "a");
  EXPECT_EQ(gateway.api("/api/applications/a?input=hooks").at("id"), ids[0]);
  EXPECT_THAT(gateway.admin("/api/applications/a"), IsRefusal(400, "give the parameter input"));
  EXPECT_THAT(gateway.admin("/api/applications/d"), IsRefusal(404));
  EXPECT_THAT(gateway.admin("/api/applications?input=forward"), IsRefusal(404));

  EXPECT_EQ(Json::parse(as_lab("/api/applications").body).at("data").size(), 3U);
  EXPECT_THAT(as_lab("/api/applications/a").body, HasSubstr(ids[3]));
  EXPECT_THAT(as_lab("/api/applications/" + ids[0]), IsRefusal(404));
  EXPECT_THAT(as_lab("/api/applications?input=hooks"), IsRefusal(404));
}

TEST_F(ApiApplications, ShowNoSecretAndAreAudited) {
  add_application("hooks", "acme");
  create("/in/hooks/api/v1/app/acme/endpoint", {{"url", "http://me:hush@127.0.0.1:1/in"},
                                                {"secret", "whsec_hushhushhushhushhushhushhushhush"},
                                                {"metadata", {{"note", "hush"}}},
                                                {"headers", {{"X-Team", "hush"}}}});
  const Json application = gateway.api("/api/applications/acme");
  EXPECT_THAT(application.dump(), Not(HasSubstr("hush")));
  EXPECT_EQ(application.at("endpoints").at(0).at("url"), "http://***@127.0.0.1:1/in");
  EXPECT_THAT(application.at("endpoints").at(0).at("header_names"), ElementsAre("X-Team"));
  gateway.api("/api/applications");
  const std::string audit = read_file(gateway.folder().path("audit.jsonl"));
  EXPECT_THAT(audit, HasSubstr(R"("arguments":{"application":"acme"})"));
  EXPECT_THAT(audit, HasSubstr("listApplications"));
}

TEST_F(ApiApplications, HaveTheirEventsOnAConnectorNamedOnEvent) {
  std::vector<std::string> keys;
  for (const Json& connector : gateway.api("/api/connectors")) {
    if (connector.at("from") == "hooks-endpoints") keys.push_back(connector.at("key"));
  }
  EXPECT_THAT(keys, ElementsAre("on_event"));
}

TEST_F(ApiApplications, HaveAPortalWhoseFilesNeedNoTokenAndMayBeFramed) {
  for (const std::string file : {"portal", "portal.js", "portal.css", "icon.svg"}) {
    const Response response = gateway.exchange({"GET", "/in/hooks/" + file});
    EXPECT_EQ(response.status, 200) << file;
    EXPECT_EQ(response.header("Content-Security-Policy") + "; frame-ancestors 'none'",
              gateway.admin("/").header("Content-Security-Policy"));
    EXPECT_THAT(response.body, Not(testing::ContainsRegex("Chart|Error Queue|safegate-token"))) << file;
  }
  EXPECT_EQ(gateway.exchange({"GET", "/in/hooks/portal", {}, "a body"}).status, 401);
  EXPECT_EQ(gateway.exchange({"POST", "/in/hooks/portal"}).status, 401);
  EXPECT_EQ(gateway.exchange({"GET", "/in/hooks/console.js"}).status, 401);
}

}  // namespace
}  // namespace safegate::test::api
