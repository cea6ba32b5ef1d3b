// The API as a whole: its routes, its description, its token and reload.
#include "api_support.h"

namespace safegate::test::api {
namespace {

// Reports each way in which a value differs from its schema. It knows the keywords that the description uses.
class SchemaCheck {
 public:
  explicit SchemaCheck(const Json& description) : description_(description) {}

  void check(const Json& value, const Json& written, const std::string& where) const {
    const Json schema = resolve(written);
    // An empty schema allows any value.
    if (schema.empty()) return;
    if (schema.contains("oneOf")) return check(value, schema.at("oneOf").at(value.is_array() ? 1 : 0), where);
    if (value.is_null() && schema.value("nullable", false)) return;
    ASSERT_EQ(value.is_number_integer() ? "integer" : value.type_name(), schema.value("type", "")) << where;
    if (schema.contains("enum")) {
      EXPECT_THAT(schema.at("enum"), testing::Contains(value)) << where;
    }
    for (const Json& name : schema.value("required", Json::array())) EXPECT_TRUE(value.contains(name)) << where;
    if (!value.is_structured()) return;
    for (const auto& member : value.items()) {
      const std::string inner = where + "/" + member.key();
      const Json part = value.is_array() ? schema.at("items")
                                         : schema.value(Json::json_pointer("/properties") / member.key(),
                                                        schema.value("additionalProperties", Json()));
      ASSERT_TRUE(part.is_object()) << inner << " is not described";
      check(member.value(), part, inner);
    }
  }

 private:
  Json resolve(const Json& schema) const {
    if (schema.contains("$ref")) {
      return resolve(description_.at(Json::json_pointer(schema.at("$ref").get<std::string>().substr(1))));
    }
    if (!schema.contains("allOf")) return schema;
    Json merged;
    for (const Json& part : schema.at("allOf")) merged.merge_patch(resolve(part));
    return merged;
  }

  const Json& description_;
};

TEST(ApiDescription, FitsTheAnswerOfEveryCallAndSaysWhichNeedTheToken) {
  Target bad(answer(500));
  Gateway gateway({.config = R"(
    ingress.tokens = ['the-token-of-the-shop']
    [output.bin]
    type = 'sink'
    [input.hooks]
    type = 'webhooks'
    targets = { allow = ['127.0.0.1'] }
    on_event = 'bin'
  )"});
  const Headers as_shop = {{"X-SAFE-Token", "the-token-of-the-shop"}};
  gateway.exchange({"POST", "/in/hooks/api/v1/app", as_shop, R"({"name": "Bin", "uid": "bin"})"});
  gateway.exchange({"POST", "/in/hooks/api/v1/app/bin/endpoint", as_shop, Json{{"url", bad.url()}}.dump()});
  const Json description = Json::parse(gateway.admin("/api/openapi.json").body);
  EXPECT_EQ(description.at("openapi"), "3.0.3");
  ASSERT_GE(description.at("paths").size(), 24U);
  const std::map<std::string, std::string> bodies = {{"Redirect", R"({"to": "bin"})"},
                                                     {"DestinationOrder", R"({"destination": "http://127.0.0.2"})"},
                                                     {"FlowOrder", R"({"flow": "a"})"},
                                                     {"Resend", "{}"},
                                                     {"Edit", R"({"body": "x"})"},
                                                     {"StateOrder", R"({"value": "x"})"},
                                                     {"JobOrder", R"({"action": "cancel", "filter": {"until": 1}})"}};
  gateway.api("/api/transientstate/bin", "PUT", bodies.at("StateOrder"));
  const std::string job = gateway.api("/api/jobs", "POST", bodies.at("JobOrder")).at("id");

  for (const auto& entry : description.at("paths").items()) {
    for (const auto& call : entry.value().items()) {
      const std::string& pattern = entry.key();
      const bool waits = pattern.ends_with("retry-now");
      const std::string id = gateway.submit({.target = bad.url(),
                                             .accept = pattern.ends_with("resend") ? "^5" : "^2",
                                             .retries = waits ? 1 : 0,
                                             .interval = "1h",
                                             .headers = {{"A", "1"}, {"A", "2"}, as_shop.front()}});
      gateway.await_events(id, "attempt");
      std::string path = pattern;
      if (const size_t open = path.find('{'); open != path.npos) {
        path.replace(open, path.find('}') + 1 - open,
                     path[5] == 'm'   ? id
                     : path[5] == 'j' ? job
                     : path[5] == 'd' ? "http%3A%2F%2F127.0.0.2"
                                      : "bin");
      }
      std::string method = call.key();
      for (char& c : method) c = static_cast<char>(std::toupper(c));
      const std::string request =
          call.value().value("/requestBody/content/application~1json/schema/$ref"_json_pointer, "");
      const std::string body = request.empty() ? "" : bodies.at(request.substr(request.rfind('/') + 1));
      SCOPED_TRACE(method + " " + pattern);

      const Response stranger = Client(gateway.admin_endpoint()).exchange({.method = method, .path = path});
      EXPECT_EQ(stranger.status, call.value().contains("security") ? 200 : 401);
      const Json& responses = call.value().at("responses");
      const auto check = [&](const Response& response, const std::string& status) {
        ASSERT_TRUE(responses.contains(status)) << response.body;
        if (response.status == 204) return;
        const std::string type = response.header("Content-Type").substr(0, response.header("Content-Type").find(';'));
        const Json& schema = responses.at(status).at("content").at(type).at("schema");
        if (type != "application/json" || pattern == "/api/openapi.json") return;
        SchemaCheck(description).check(Json::parse(response.body), schema, "");
      };
      if (stranger.status == 401) check(stranger, "default");
      const Response response = gateway.admin(path, method, body);
      check(response, std::to_string(response.status));
    }
  }
}

TEST(ApiRoutes, RefuseAnUnknownPathMethodOrParameter) {
  Gateway gateway;
  EXPECT_THAT(gateway.admin("/api/mesages"), IsRefusal(404, "did you mean '/api/messages'"));
  EXPECT_THAT(gateway.admin("/api/messages/safe-1/retry_now", "POST"), IsRefusal(404, "/safe-1/retry-now"));
  EXPECT_THAT(gateway.admin("/elsewhere"), IsRefusal(404));
  EXPECT_THAT(gateway.admin("/api/status?verbose=1"), IsRefusal(400, "verbose"));
  const Response wrong = gateway.admin("/api/messages/safe-1", "PUT");
  EXPECT_THAT(wrong, IsRefusal(405));
  EXPECT_EQ(wrong.header("Allow"), "GET, HEAD, DELETE");
  EXPECT_THAT(gateway.admin("/api/reload"), IsRefusal(405, "POST"));
  EXPECT_THAT(gateway.admin("/metrics", "POST", "x"), IsRefusal(405));
  EXPECT_EQ(gateway.admin("/api/status/").status, 200);
  EXPECT_EQ(gateway.admin("/healthz?probe=1").status, 200);
}

TEST(ApiReload, TakesANewGraphAndTokenOrElseChangesNothing) {
  Gateway gateway;
  gateway.write_config("admin.token = 'the-token-after-the-reload'\n[output.bin]\ntype = 'snik'\n");
  EXPECT_THAT(gateway.admin("/api/reload", "POST"), IsRefusal(400, "sink"));
  EXPECT_THAT(gateway.admin("/api/components/bin"), IsRefusal(404));

  gateway.write_config("admin.token = 'the-token-after-the-reload'\n[output.bin]\ntype = 'sink'\n");
  EXPECT_THAT(gateway.api("/api/reload", "POST").at("warnings").dump(), HasSubstr("bin"));
  EXPECT_THAT(gateway.admin("/api/status"), IsRefusal(401));
  gateway.options.admin_token = "the-token-after-the-reload";
  EXPECT_EQ(component(gateway, "bin").at("type"), "sink");
}

TEST(ApiToken, IsReadAsAnEditorSavesItAndIsNeverEmpty) {
  Gateway gateway;
  EXPECT_EQ(file_mode(gateway.data("admin.token")), 0600U);
  write_file(gateway.data("admin.token"),
             "\xEF\xBB\xBF"
             "chosen-by-hand \r\n");
  gateway.restart();
  gateway.options.admin_token = "chosen-by-hand";
  EXPECT_EQ(gateway.admin("/api/status").status, 200);

  write_file(gateway.data("admin.token"), "\n");
  write_file(gateway.data("admin.token.new"), "left by a crash");
  gateway.restart();
  gateway.options.admin_token.clear();
  EXPECT_EQ(gateway.admin_token().size(), 64U);
  EXPECT_EQ(gateway.admin("/api/status").status, 200);
  EXPECT_FALSE(gateway.logged(gateway.admin_token()));
}

}  // namespace
}  // namespace safegate::test::api
