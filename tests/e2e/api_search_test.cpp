// Finding messages and reading them.
#include "api_support.h"

namespace safegate::test::api {
namespace {

TEST(ApiSearch, PagesNewestFirstWithoutGapsOrRepeatsOverSeveralShards) {
  Target good;
  Target bad(answer(500));
  Gateway gateway({.shards = 3});
  const Ids failed = gateway.submit_many(150, {.target = bad.url()});
  Ids all = gateway.submit_many(100, {.target = good.url()});
  all.insert(all.end(), failed.begin(), failed.end());
  gateway.await_count("error", 150);
  gateway.await_count("finished", 100);

  for (const std::string limit : {"limit=1", "limit=7", "limit=1000"}) {
    EXPECT_THAT(ids_found(gateway, limit), UnorderedElementsAreArray(all));
    EXPECT_THAT(ids_found(gateway, limit + "&queue=error"), UnorderedElementsAreArray(failed));
  }
  for (const auto& [query, field] : {std::pair{"limit=7", "received_at"}, {"limit=7&state=error", "failed_at"}}) {
    std::vector<std::string> times;
    for (const Json& row : rows_found(gateway, query)) times.push_back(row.at(field));
    EXPECT_TRUE(std::is_sorted(times.rbegin(), times.rend())) << query;
  }
  EXPECT_EQ(gateway.api("/api/messages").size(), 100U);
  EXPECT_EQ(gateway.api("/api/errorqueue/count"), 150);
}

TEST(ApiSearch, ACursorOutlastsNewMessagesAndARestartOnMoreShards) {
  Target bad(answer(500));
  Gateway gateway;
  const Ids failed = gateway.submit_many(40, {.target = bad.url()});
  gateway.await_count("error", 40);
  std::map<std::string, Json> first_pages;
  for (const char* query : {"/api/messages?output=forward", "/api/messages?queue=error"}) {
    first_pages[query] = Json::parse(gateway.admin(std::string(query) + "&limit=3").body);
  }
  gateway.options.shards = 4;
  gateway.restart();
  gateway.submit_many(40, {.target = bad.url()});
  gateway.await_count("error", 80);

  for (const auto& [query, first] : first_pages) {
    const std::string cursor = "&cursor=" + first.at("next").get<std::string>();
    Ids ids;
    for (const Json& row : first.at("data")) ids.push_back(row.at("id"));
    for (const Json& row : gateway.api(query + cursor)) ids.push_back(row.at("id"));
    EXPECT_THAT(ids, UnorderedElementsAreArray(failed)) << query;
    EXPECT_THAT(gateway.admin("/api/messages?state=finished" + cursor), IsRefusal(400, "same filters"));
  }
}

TEST(ApiSearch, EachFilterPicksItsMessages) {
  Target good;
  Target bad(answer(500));
  Target refusing(answer(400));
  Gateway gateway({.config = orders_to("'first'") + http_output("first", refusing, "on_failure = 'spare'") +
                             http_output("spare", good)});
  const auto settled = [&](const std::string& id, const std::string& state) {
    gateway.await_state(id, state);
    // Time is the input: since and until can part only messages that came in different milliseconds.
    let_time_pass(3ms);
    return id;
  };
  const std::string sent = settled(gateway.submit({.target = good.url(), .body = "a needle\xff"}), "finished");
  const std::string failed = settled(gateway.submit({.target = bad.url(), .headers = {{"Tenant", "a=b"}}}), "error");
  const std::string waiting = settled(gateway.submit({.target = bad.url(), .retries = 1, .interval = "1h"}), "pending");
  gateway.await_events(waiting, "attempt");
  const std::string rescued = settled(gateway.post("/in/orders"), "finished");
  const std::string middle = gateway.api("/api/messages/" + waiting).at("received_at");

  const std::map<std::string, Ids> expected = {
      {"state=finished", {rescued, sent}},
      {"state=pending", {waiting}},
      {"state=error", {failed}},
      {"state=cancelled", {}},
      {"output=forward", {waiting, failed, sent}},
      {"output=first", {rescued}},
      {"outcome=sent", {rescued, sent}},
      {"outcome=failed", {rescued, failed}},
      {"output=first&outcome=sent", {}},
      {"output=spare&outcome=sent", {rescued}},
      {"queue=error&output=forward&cause=connection.retries_exceeded", {failed}},
      {"queue=error&output=first", {}},
      {"queue=error&cause=transmission.sending", {}},
      {"queue=error&since=" + middle, {}},
      {"queue=error&until=" + middle, {failed}},
      {"queue=failed", {}},
      {"queue=failed_archive&output=first", {rescued}},
      {"cause=transmission.sending", {rescued}},
      {"cause=transmission.sending&output=spare", {}},
      {"destination=" + bad.origin(), {waiting, failed}},
      {"since=" + middle, {rescued, waiting}},
      {"until=" + middle, {failed, sent}},
      {"since=1&until=99999999999", {rescued, waiting, failed, sent}},
      {"text=needle%FF", {sent}},
      {"property=http:header:tenant=a=b&property=http:method=POST", {failed}},
      {"property=http:header:tenant=a", {}},
  };
  for (const auto& [query, ids] : expected) EXPECT_EQ(ids_found(gateway, query), ids) << query;
  EXPECT_THAT(gateway.admin("/api/messages?stat=error"), IsRefusal(400, "'state'"));
  EXPECT_THAT(gateway.admin("/api/messages?since=today"), IsRefusal(400, "RFC 3339"));
  EXPECT_THAT(gateway.admin("/api/messages?cursor=nonsense"), IsRefusal(400, "cursor"));
}

TEST(ApiSearch, AFanOutIsListedOnceAndReadByTheIdOfAnyCopy) {
  Target bad(answer(500));
  Target refusing(answer(400));
  Gateway gateway({.config = orders_to("['a', 'b']") + http_output("a", bad) + http_output("b", refusing)});
  const Ids ids = post_orders(gateway, 10);
  await_component(gateway, "a", "errors", 10);
  await_component(gateway, "b", "errors", 10);
  for (const char* query : {"limit=1", "queue=error", "queue=error&limit=1", "queue=error&output=a&limit=3"}) {
    EXPECT_THAT(ids_found(gateway, query), UnorderedElementsAreArray(ids)) << query;
  }
  EXPECT_EQ(gateway.property(ids[0] + "-1", "rhapsody:ErrorCommunicationPointName"), "a");
  EXPECT_EQ(gateway.property(ids[0] + "-2", "rhapsody:ErrorCommunicationPointName"), "b");
  EXPECT_EQ(gateway.api("/api/messages/" + ids[0] + "-2").at("id"), ids[0]);
  EXPECT_EQ(gateway.events(ids[0] + "-2", "failed").size(), 2U);
  EXPECT_THAT(gateway.admin("/api/messages/" + ids[0] + "-3"), IsRefusal(404));
}

TEST(ApiSearch, TheErrorQueueForgetsWhatItsRetentionRemoves) {
  Target bad(answer(500));
  Gateway gateway({.config = "storage.error_retention = '1s'"});
  const Ids ids = gateway.submit_many(20, {.target = bad.url()});
  gateway.await_count("errors_expired", 20);
  EXPECT_EQ(gateway.api("/api/errorqueue/count"), 0);
  EXPECT_THAT(ids_found(gateway, "queue=error"), IsEmpty());
  EXPECT_THAT(gateway.admin("/api/messages/" + ids[0]), IsRefusal(404));
  EXPECT_THAT(gateway.admin("/metrics").body, HasSubstr("\nsafegate_errors_expired_total 20\n"));
}

TEST(ApiMessage, GivesTheBodyByteForByteButNeverAsAPage) {
  Target target;
  Gateway gateway;
  const std::string body = random_bytes(300'000);
  const std::string id =
      gateway.submit({.target = target.url(), .headers = {{"Content-Type", "text/html"}}, .body = body});
  const Response response = gateway.admin("/api/messages/" + id + "/body");
  EXPECT_TRUE(response.body == body);
  EXPECT_EQ(response.header("Content-Type"), "application/octet-stream");
  EXPECT_EQ(response.header("X-Content-Type-Options"), "nosniff");
}

TEST(ApiMessage, MasksCredentialsInEveryAnswerAndInTheLog) {
  Target target(answer(200, "", {{"Set-Cookie", "session=hunter2"}}));
  Target receiver(answer(400));
  Gateway gateway;
  const auto with_userinfo = [](const Target& server) { return "http://me:hunter2@" + server.endpoint().text() + "/"; };
  const std::string id = gateway.submit({.target = with_userinfo(target),
                                         .callback = with_userinfo(receiver),
                                         .headers = {{"authorization", "Bearer hunter2"}, {"Cookie", "a=hunter2"}}});
  gateway.await_error(id);
  const std::string path = "/api/messages/" + id;
  EXPECT_EQ(gateway.property(id, "http:header:set-cookie"), "***");
  std::string shown = gateway.admin(path).body + gateway.admin("/api/messages").body;

  act(gateway, id, "edit", {{"target", with_userinfo(receiver) + "other"}});
  shown += gateway.admin(path).body;
  act(gateway, id, "cancel");
  const std::string plain = gateway.submit({.target = with_userinfo(target), .headers = {{"Cookie", "a=hunter2"}}});
  EXPECT_EQ(gateway.property(plain, "http:header:cookie"), "***");
  EXPECT_EQ(gateway.api("/api/messages/" + plain).at("target"), "http://***@" + target.endpoint().text() + "/");
  shown += gateway.admin(path).body + gateway.admin("/api/messages/" + plain).body + gateway.log();
  EXPECT_THAT(shown, Not(HasSubstr("hunter2")));
  EXPECT_THAT(shown, Not(HasSubstr("bWU6aHVudGVyMg"))) << "the userinfo, as Basic authorization";
  EXPECT_THAT(gateway.admin("/api/messages?property=http:header:cookie=a=hunter2"), IsRefusal(400, "credential"));
}

}  // namespace
}  // namespace safegate::test::api
