// The audit trail: what it records, what it leaves out, and what happens when it cannot be written.
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "health_support.h"
#include "support/fault_injector.h"

namespace safegate::test::api {
namespace {

constexpr const char* kAuditedConfig = R"(
  admin.audit = 'audit.jsonl'
  [input.orders]
  type = 'http'
  to = 'error_queue'
  [user.ops]
  token = 'ops-token'
  rights = { default = ['read_messages', 'modify_messages'] }
)";

std::vector<Json> audit_lines_in(const std::string& text) {
  std::vector<Json> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(Json::parse(line));
  return lines;
}

// Returns each line as "user action status".
std::vector<std::string> audit_summary(const std::vector<Json>& lines) {
  std::vector<std::string> summary;
  for (const Json& line : lines) {
    summary.push_back((line.at("user").is_null() ? "-" : line.at("user").get<std::string>()) + " " +
                      line.at("action").get<std::string>() + " " + line.at("status").dump());
  }
  return summary;
}

struct Audit : testing::Test {
  Response as(const std::string& token, const std::string& target, const std::string& method = "GET",
              const std::string& body = "") const {
    return Client(gateway.admin_endpoint()).exchange({method, target, {{"Authorization", "Bearer " + token}}, body});
  }
  std::vector<Json> lines() const { return audit_lines_in(read_file(path)); }

  Gateway gateway{{.config = kAuditedConfig}};
  const std::string path = gateway.folder().path("audit.jsonl");
};

TEST_F(Audit, HasALineForEachReadChangeAndRefusal) {
  const std::string id = gateway.post("/in/orders"), message = "/api/messages/" + id;
  gateway.await_count("error", 1);
  for (const char* other : {"/api/health", "/api/components", "/metrics", "/"}) gateway.admin(other);
  as("wrong", message, "DELETE", "a body, which is refused at the head");
  as("ops-token", "/api/components/orders/stop", "POST");
  as("ops-token", "/api/messages?QUEUE=error&limit=5");
  as("ops-token", message + "/body?original=true");
  as("ops-token", "/api/jobs/preview", "POST", R"({"action": "delete", "filter": {"queue": "error"}})");
  as("ops-token", message + "/retry-now", "POST");
  as("ops-token", message, "DELETE");
  gateway.admin(message);

  const std::vector<Json> all = lines();
  ASSERT_THAT(audit_summary(all),
              ElementsAre("- deleteMessage 401", "ops stopComponent 403", "ops searchMessages 200", "ops getBody 200",
                          "ops previewJob 200", "ops retryMessageNow null", "ops retryMessageNow 409",
                          "ops deleteMessage null", "superuser getMessage 404"));
  for (size_t i = 0; i < all.size(); ++i) {
    EXPECT_EQ(all[i].at("address"), "127.0.0.1");
    EXPECT_THAT(all[i].at("time").get<std::string>(), testing::MatchesRegex("20..-..-..T.*Z"));
    EXPECT_EQ(all[i].at("ids"), i == 1 || i == 4 ? Json::array() : Json::array({id})) << all[i];
  }
  EXPECT_EQ(all[1].at("arguments").at("name"), "orders");
  EXPECT_EQ(all[2].at("filter").dump(), R"({"queue":"error"})");
  EXPECT_EQ(all[4].at("filter"), all[2].at("filter"));
  EXPECT_EQ(all[5].at("call"), all[6].at("call"));
  EXPECT_NE(all[6].at("call"), all[7].at("call"));
  EXPECT_EQ(file_mode(path), 0600U);

  gateway.crash_and_restart();
  gateway.admin(message);
  EXPECT_EQ(lines().size(), all.size() + 1);
}

TEST_F(Audit, HasNoBodySecretOrValue) {
  const std::string message = "/api/messages/" + gateway.post("/in/orders", "hush");
  gateway.api("/api/messages?text=hush&property=mrn=hush&property=b=hush");
  gateway.admin("/api/messages?property=http:header:Authorization=hush");
  gateway.admin("/api/messages?property=hush&destination=http://u:hush@127.0.0.1/?hush");
  gateway.admin("/api/messages?access_token=hush");
  gateway.admin("/api/messages/hush");
  gateway.admin("/api/hush");
  gateway.admin(message + "/body");
  gateway.admin(message + "/edit", "POST",
                R"({"body": "hush", "properties": {"key": "hush"}, "target": "http://u:hush@127.0.0.1:1/hush"})");
  gateway.admin(message + "/edit", "POST", R"({"body_base64": "hush", "to": {"a": "hush"}, "properties": "hush"})");
  gateway.admin(message + "/edit", "POST", "hush");
  ended_job(gateway, {{"action", "edit"}, {"body", "hush"}, {"filter", {{"TEXT", "hush"}}}});
  gateway.api("/api/transientstate/counter", "PUT", R"({"value": "hush"})");
  gateway.api("/api/destinations/http%3A%2F%2Fu%3Ahush%40127.0.0.1%3A1/pause", "POST");
  as("hush", "/api/transientstate/hush?hush");
  gateway.stop();

  const std::string text = read_file(path);
  for (const std::string& secret : {std::string("hush"), gateway.admin_token()})
    EXPECT_THAT(text, Not(HasSubstr(secret)));
  for (const char* kept : {R"("filter":{"text":"***","property":["mrn=***","b=***"]})",
                           R"({"body":"***","properties":["key"],"target":"http://127.0.0.1:1"})",
                           R"({"key":"counter","value":"***"})", R"({"origin":"http://127.0.0.1:1"})", "getState"}) {
    EXPECT_THAT(text, HasSubstr(kept));
  }
}

TEST_F(Audit, HasNothingOfABodyThatIsPostedWithoutItsWrapper) {
  const std::string body = R"({"name": "hush", "to": "hush", "hush": 1, "filter": {"name": "hush"}})";
  EXPECT_EQ(gateway.admin("/api/messages/" + gateway.post("/in/orders") + "/edit", "POST", body).status, 400);
  EXPECT_EQ(gateway.admin("/api/transientstate/k", "PUT", body).status, 400);
  EXPECT_EQ(gateway.admin("/api/jobs", "POST", R"({"filter": {"name": "hush", "hush": 1}})").status, 400);
  gateway.api("/api/transientstate/k", "PUT", R"({"LOCKERID": "default", "value": "hush"})");
  EXPECT_EQ(lines().size(), 7U);
  EXPECT_EQ(lines().back().at("arguments").at("LOCKERID"), "default");
  EXPECT_THAT(read_file(path), Not(HasSubstr("hush")));
}

TEST_F(Audit, NamesTheMessagesThatAJobDeleted) {
  const Ids ids = post_orders(gateway, 450);
  gateway.await_count("error", 450);
  const Json job = ended_job(gateway, {{"action", "delete"}, {"filter", {{"queue", "error"}}}});
  Ids recorded;
  for (const Json& line : lines()) {
    EXPECT_EQ(line.at("job"), job.at("id"));
    EXPECT_EQ(line.at("filter"), job.at("filter"));
    EXPECT_EQ(line.at("arguments").at("action"), "delete");
    for (const Json& id : line.at("ids")) recorded.push_back(id);
  }
  EXPECT_EQ(lines().front().at("action"), "startJob");
  EXPECT_EQ(std::multiset(recorded.begin(), recorded.end()), std::multiset(ids.begin(), ids.end()));
}

TEST_F(Audit, RefusesEveryChangeThatItCannotRecordUntilAReloadMendsIt) {
  const std::string id = gateway.post("/in/orders");
  gateway.write_config("admin.audit = '/dev/full'");
  gateway.api("/api/reload", "POST");
  const Json description = Json::parse(gateway.admin("/api/openapi.json").body);
  size_t changes = 0;
  for (const auto& entry : description.at("paths").items()) {
    for (const auto& call : entry.value().items()) {
      std::string target = entry.key(), method = call.key();
      if (method == "get" || target == "/api/reload" || target == "/api/jobs/preview") continue;
      if (const size_t open = target.find('{'); open != target.npos)
        target.replace(open, target.find('}') + 1 - open, id);
      for (char& c : method) c = static_cast<char>(std::toupper(c));
      EXPECT_THAT(gateway.admin(target, method), IsRefusal(503, "admin.audit")) << target;
      ++changes;
    }
  }
  EXPECT_GE(changes, 20U);
  EXPECT_EQ(gateway.state(id), "error");
  EXPECT_THAT(problems_of(gateway), testing::Contains("audit_failing"));
  EXPECT_TRUE(gateway.logged("cannot write /dev/full"));

  gateway.write_config(kAuditedConfig);
  gateway.api("/api/reload", "POST");
  gateway.api("/api/messages/" + id, "DELETE");
  EXPECT_THAT(problems_of(gateway), IsEmpty());
  ASSERT_THAT(audit_summary(lines()), ElementsAre("superuser reload null", "- omitted null", "superuser reload 200",
                                                  "superuser deleteMessage null"));
  EXPECT_EQ(lines()[1].at("count"), changes + 1);
}

TEST_F(Audit, LeavesNoPartOfALineAndEndsAJobThatItCannotRecord) {
  // The limit on a file's size holds for the stores too, so this file is made far larger than theirs, with a hole.
  constexpr rlim_t kSize = rlim_t{1} << 32, kRoomForOneLine = 400;
  post_orders(gateway, 10);
  gateway.await_count("error", 10);
  std::filesystem::resize_file(path, kSize);
  const rlimit limit{kSize + kRoomForOneLine, RLIM_INFINITY};
  require_call(prlimit(gateway.pid(), RLIMIT_FSIZE, &limit, nullptr) == 0, "prlimit");

  const Json job = ended_job(gateway, {{"action", "delete"}, {"all", true}});
  EXPECT_EQ(job.at("state"), "failed");
  EXPECT_THAT(job.at("last_error").get<std::string>(), HasSubstr("admin.audit"));
  EXPECT_EQ(gateway.count("error"), 10);
  std::ifstream file(path);
  file.seekg(kSize);
  EXPECT_THAT(audit_summary(audit_lines_in({std::istreambuf_iterator<char>(file), {}})),
              ElementsAre("superuser startJob null"));
}

TEST_F(Audit, IsReopenedAfterRotationOrDeletion) {
  gateway.api("/api/messages");
  std::filesystem::rename(path, path + ".1");
  write_file(path, "{}");
  gateway.signal(SIGHUP);
  ASSERT_TRUE(eventually([&] { return gateway.logged("is reloaded"); }));
  gateway.api("/api/messages");
  EXPECT_EQ(audit_lines_in(read_file(path + ".1")).size(), 1U);
  EXPECT_EQ(lines().size(), 2U);

  std::filesystem::remove(path);
  gateway.api("/api/messages");
  EXPECT_EQ(lines().size(), 1U);
}

TEST_F(Audit, APathThatCannotBeOpenedFailsTheReloadAndTheStart) {
  gateway.options.config = "admin.audit = 'missing/audit.jsonl'";
  gateway.write_config(gateway.options.config);
  EXPECT_THAT(gateway.admin("/api/reload", "POST"), IsRefusal(400, "admin.audit: cannot open"));
  EXPECT_THAT(audit_summary(lines()), ElementsAre("superuser reload null", "superuser reload 400"));
  gateway.stop();
  const size_t logged = gateway.log().size();
  ASSERT_FALSE(gateway.try_start());
  EXPECT_NE(gateway.wait(), 0);
  EXPECT_THAT(gateway.log().substr(logged), HasSubstr("missing/audit.jsonl: No such file"));
}

TEST_F(Audit, CountsAFloodWithoutATokenInPlaceOfListingIt) {
  constexpr size_t kCalls = 1000;
  Client client(gateway.admin_endpoint());
  for (size_t i = 0; i < kCalls; ++i) ASSERT_EQ(client.exchange({.path = "/api/status"}).status, 401);
  as("ops-token", "/api/reload", "POST");
  gateway.stop();
  size_t listed = 0, omitted = 0;
  for (const Json& line : lines()) {
    listed += line.at("status") == 401;
    omitted += line.value("count", 0);
  }
  EXPECT_EQ(listed + omitted, kCalls);
  EXPECT_GT(omitted, 0U);
  EXPECT_THAT(audit_summary(lines()), testing::Contains("ops reload 403"));
}

TEST_F(Audit, CountsAFloodOfOneUsersRefusalsAndStillListsTheirChanges) {
  constexpr size_t kCalls = 600;
  const std::string id = gateway.post("/in/orders");
  Client client(gateway.admin_endpoint());
  // The listener refuses the first of these, and a handler the second.
  for (size_t i = 0; i < kCalls; ++i) {
    const char* target = i % 2 == 0 ? "/api/transientstate" : "/api/jobs/none";
    ASSERT_GE(client.exchange({"GET", target, {{"Authorization", "Bearer ops-token"}}}).status, 403);
  }
  as("ops-token", "/api/messages/" + id + "/retry-now", "POST");
  gateway.admin("/api/jobs/none");
  gateway.stop();
  size_t listed = 0, omitted = 0;
  for (const Json& line : lines()) {
    listed += line.at("user") == "ops" && line.at("action") != "retryMessageNow";
    omitted += line.value("count", 0);
  }
  EXPECT_EQ(listed + omitted, kCalls);
  EXPECT_GT(omitted, 0U);
  EXPECT_THAT(audit_summary(lines()), testing::IsSupersetOf({"ops retryMessageNow 409", "superuser getJob 404"}));
}

TEST(AuditSync, ComesBeforeTheChangeAndHoldsUpNoOtherCall) {
  FaultInjector faults;
  Gateway gateway({.config = kAuditedConfig, .environment = faults.environment()});
  const std::string path = gateway.folder().path("audit.jsonl");
  faults->hold_syncs = true;
  std::jthread change([&] { gateway.admin("/api/transientstate/key", "PUT", R"({"value": "x"})"); });
  EXPECT_TRUE(eventually([&] { return faults->injected > 0 && !read_file(path).empty(); }));
  EXPECT_EQ(Client(gateway.admin_endpoint()).exchange({.path = "/api/status"}).status, 401);
  EXPECT_EQ(gateway.admin("/api/transientstate/key").status, 404);
  faults->hold_syncs = false;
  change.join();
  EXPECT_EQ(gateway.api("/api/transientstate/key").at("value"), "x");
}

}  // namespace
}  // namespace safegate::test::api
