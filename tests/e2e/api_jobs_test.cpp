// Actions on whole searches.
#include <fstream>

#include "api_support.h"
#include "support/load_generator.h"
#include "support/markers.h"

namespace safegate::test::api {
namespace {

std::string begin_job(const Gateway& gateway, const std::string& order) {
  return "/api/jobs/" + gateway.api("/api/jobs", "POST", order).at("id").get<std::string>();
}

// Waits for the job to end, and returns its counts: matched, done and failed.
std::vector<long> job_result(const Gateway& gateway, const std::string& path) {
  require(eventually([&] { return gateway.api(path).at("state") == "done"; }), "the job did not end");
  const Json job = gateway.api(path);
  return {job.at("matched"), job.at("done"), job.at("failed")};
}

std::vector<long> run_job(const Gateway& gateway, const std::string& order) {
  return job_result(gateway, begin_job(gateway, order));
}

TEST(ApiJobs, ReprocessEachMessageOnceAndEndThoughAllFailAgain) {
  Target target(answer(500));
  Gateway gateway({.shards = 3});
  gateway.submit_many(900, {.target = target.url()});
  gateway.await_count("error", 900);
  const std::string order = R"({"action": "reprocess", "filter": {"queue": "error"}})";
  EXPECT_THAT(run_job(gateway, order), ElementsAre(900, 900, 0));
  await_component(gateway, "forward", "failed_total", 1800);

  target.behave(answer(200));
  EXPECT_THAT(run_job(gateway, order), ElementsAre(900, 900, 0));
  gateway.await_count("finished", 900);
  EXPECT_EQ(target.count(), 2700U);
  EXPECT_EQ(gateway.api("/api/jobs").size(), 2U);
}

TEST(ApiJobs, TakeEveryActionAndTouchOnlyWhatMatches) {
  Target bad(answer(500));
  Target spare;
  Gateway gateway({.config = http_output("spare", spare)});
  gateway.submit_many(30, {.target = bad.url(), .retries = 2, .interval = "1h", .body = "red"});
  gateway.submit_many(20, {.target = bad.url(), .retries = 2, .interval = "1h", .body = "blue"});
  const auto all_have_failed = [&](const std::string& text, int attempts) {
    return eventually([&] {
      return std::ranges::all_of(rows_found(gateway, "text=" + text),
                                 [&](const Json& row) { return row.at("attempts") == attempts; });
    });
  };
  ASSERT_TRUE(eventually([&] { return rows_found(gateway, "text=e").size() == 50; }));
  ASSERT_TRUE(all_have_failed("e", 1));
  EXPECT_THAT(run_job(gateway, R"({"action": "retry-now", "filter": {"text": "blue"}})"), ElementsAre(20, 20, 0));
  ASSERT_TRUE(all_have_failed("blue", 2));
  EXPECT_THAT(run_job(gateway, R"({"action": "cancel", "filter": {"text": "blue"}})"), ElementsAre(20, 20, 0));
  EXPECT_THAT(run_job(gateway, R"({"action": "delete", "all": true})"), ElementsAre(50, 20, 30));
  EXPECT_THAT(gateway.api("/api/jobs").at(0).at("last_error").get<std::string>(), HasSubstr("pending"));

  EXPECT_THAT(run_job(gateway, R"({"action": "edit", "body": "green", "all": true})"), ElementsAre(30, 30, 0));
  EXPECT_THAT(run_job(gateway, R"({"action": "redirect", "to": "spare", "filter": {"state": "pending"}})"),
              ElementsAre(30, 30, 0));
  gateway.await_count("finished", 30);
  EXPECT_EQ(spare.await(30).back().body, "green");
  EXPECT_EQ(bad.count(), 70U);
  EXPECT_THAT(run_job(gateway, R"({"action": "reinject", "filter": {"output": "spare"}})"), ElementsAre(30, 30, 0));
  EXPECT_EQ(bad.await(100).back().body, "green");
}

TEST(ApiJobs, OnOneOutputLeaveTheCopiesAtAnotherAlone) {
  Target a(answer(500));
  Target b(answer(500));
  Gateway gateway({.config = orders_to("['a', 'b']") + http_output("a", a) + http_output("b", b)});
  post_orders(gateway, 10);
  await_component(gateway, "a", "errors", 10);
  await_component(gateway, "b", "errors", 10);
  a.behave(answer(200));
  EXPECT_THAT(run_job(gateway, R"({"action": "reprocess", "filter": {"state": "error", "output": "a"}})"),
              ElementsAre(10, 10, 0));
  await_component(gateway, "a", "sent", 10);
  await_route_markers(gateway, "/in/orders");
  EXPECT_EQ(b.count(), 10U);
}

TEST(ApiJobs, PickThousandsOfCopiesOutOfOneFanOut) {
  std::string fan_out = "['spared'";
  for (int i = 0; i < 3000; ++i) fan_out += ", 'picked'";
  Gateway gateway(
      {.config = orders_to(fan_out + "]") + "[output.spared]\ntype = 'sink'\n[output.picked]\ntype = 'sink'"});
  for (const std::string name : {"spared", "picked"}) gateway.api("/api/components/" + name + "/stop", "POST");
  gateway.post("/in/orders");
  gateway.api("/api/jobs", "POST", R"({"action": "cancel", "filter": {"output": "picked"}})");
  await_component(gateway, "picked", "queued", 0);
  EXPECT_EQ(component(gateway, "spared").at("queued"), 1);
}

TEST(ApiJobs, RefuseAnEmptyOrMisspeltOrder) {
  Gateway gateway;
  const auto offer = [&](const char* order) { return gateway.admin("/api/jobs", "POST", order); };
  EXPECT_THAT(offer(R"({"action": "delete", "filter": {}})"), IsRefusal(400, "needs a filter"));
  EXPECT_THAT(offer(R"({"action": "delete", "filter": {"qeue": "error"}})"), IsRefusal(400, "did you mean 'queue'"));
  EXPECT_THAT(offer(R"({"action": "delete", "filter": {"text": "a", "text": "b"}})"), IsRefusal(400, "'text' twice"));
  EXPECT_THAT(offer(R"({"action": "erase", "all": true})"), IsRefusal(400, "reprocess"));
  EXPECT_THAT(offer(R"({"action": "redirect", "to": "nowhere", "all": true})"), IsRefusal(400, "nowhere"));
  EXPECT_THAT(gateway.api("/api/jobs"), IsEmpty());
  EXPECT_THAT(gateway.admin("/api/jobs/job-1"), IsRefusal(404));
}

TEST(ApiJobs, AreKeptInBoundedNumber) {
  Gateway gateway;
  const std::string order = R"({"action": "cancel", "all": true})";
  const std::string first = begin_job(gateway, order);
  for (int i = 0; i < 100; ++i) run_job(gateway, order);
  EXPECT_EQ(gateway.api("/api/jobs").size(), 100U);
  EXPECT_THAT(gateway.admin(first), IsRefusal(404));
}

TEST(ApiJobs, CanBeCancelledAndDoNotHoldUpAShutdown) {
  Target target;
  Gateway gateway;
  gateway.api("/api/components/forward/stop", "POST");
  gateway.submit_many(2000, {.target = target.url()});
  // With a body this large a slice is one message, and under traffic a job rests after each, so it takes minutes.
  const std::string order = Json{{"action", "edit"}, {"all", true}, {"body", std::string(5 << 20, 'x')}}.dump();
  LoadGenerator load(gateway.intake(), Submission{.target = target.url()}.request(), 1);
  load.await(1);

  const std::string job = begin_job(gateway, order);
  EXPECT_EQ(gateway.api(job + "/cancel", "POST").at("cancelled"), true);
  EXPECT_LT(job_result(gateway, job)[1], 2000);
  const std::string second = begin_job(gateway, order);
  gateway.restart();
  EXPECT_EQ(gateway.api(job).at("cancelled"), true);
  EXPECT_EQ(gateway.api(second + "/cancel", "POST").at("state"), "running");
}

TEST(ApiJobs, GoOnInOrderAfterKillsAndActOnEachMessageOnce) {
  Target target(answer(422));
  Gateway gateway({.config = orders_to("'a'") + http_output("a", target, "ordered = true") +
                             "[input.noise]\ntype = 'http'\nto = 'bin'\n[output.bin]\ntype = 'sink'\n"});
  Ids ids;
  for (int i = 0; i < 200; ++i)
    ids.push_back(gateway.post("/in/orders", "x", {{"X-SAFE-Order-Key", std::to_string(i)}}));
  gateway.await_count("error", 200);
  gateway.api("/api/components/a/stop", "POST");
  target.behave(answer(200));

  // An edit takes 16 messages at a time, and under traffic a job rests after each slice.
  const std::string job = begin_job(gateway, R"({"action": "edit", "properties": {"seen": "yes"}, "then": "reprocess",
                                                 "filter": {"queue": "error"}})");
  for (const int done : {0, 16, 64}) {
    LoadGenerator noise(gateway.intake(), Request{.method = "POST", .path = "/in/noise"}, 1);
    ASSERT_TRUE(eventually([&] { return gateway.api(job).at("done") >= done; }));
    gateway.crash_and_restart();
  }
  EXPECT_THAT(job_result(gateway, job), ElementsAre(200, 200, 0));
  EXPECT_EQ(gateway.api(job).at("filter"), Json({{"queue", "error"}}));
  EXPECT_EQ(gateway.api(job).at("user"), "superuser");
  EXPECT_EQ(gateway.api(job).at("outcome").at("queued"), 200);
  EXPECT_THAT(gateway.api(job).at("notices").dump(), HasSubstr("a is stopped"));

  gateway.restart();
  gateway.api("/api/components/a/start", "POST");
  ASSERT_TRUE(eventually([&] { return gateway.api(job).at("outcome").at("delivered") == 200; }));
  Ids replayed;
  for (const Request& request : target.requests(200)) replayed.push_back(request.id());
  EXPECT_EQ(replayed, ids);
}

TEST(ApiJobs, TellDeliveredFromFailedAgain) {
  Target target(answer(500));
  Gateway gateway;
  gateway.submit_many(3, {.target = target.url(), .body = "200"});
  gateway.submit_many(5, {.target = target.url(), .body = "500"});
  gateway.await_count("error", 8);
  target.behave([](Exchange& each) { each.reply(std::stoi(each.request.body)); });
  const std::string job = begin_job(gateway, R"({"action": "reprocess", "filter": {"queue": "error"}})");
  const Json outcome = {{"queued", 0}, {"delivered", 3}, {"failed", 5}, {"unknown", 0}};
  EXPECT_TRUE(eventually([&] { return gateway.api(job).at("outcome") == outcome; })) << gateway.api(job);
  gateway.restart();
  EXPECT_EQ(gateway.api(job).at("outcome"), outcome);
}

}  // namespace
}  // namespace safegate::test::api
