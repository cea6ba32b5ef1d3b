// Inputs, connectors, properties, and the outputs that send nothing.
#include "e2e/routing_support.h"

namespace safegate::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Route, SendsTheBodyAndItsTypeButNoOtherHeader) {
  Target target;
  Gateway gateway({.config = route_to(target.url("/to?a=1"), "headers = { X-Own = 'mine' }")});
  const std::string body = random_bytes(5000);
  const std::string id = gateway.post("/in/in?b=2", body,
                                      {{"Content-Type", "image/png"}, {"Authorization", "Bearer s"}, {"X-Other", "1"}});
  const Request request = target.first();
  EXPECT_EQ(request.method, "POST");
  EXPECT_EQ(request.path, "/to?a=1");
  EXPECT_EQ(request.body, body);
  EXPECT_EQ(request.id(), id);
  EXPECT_EQ(request.header("Content-Type"), "image/png");
  EXPECT_EQ(request.header("X-Own"), "mine");
  EXPECT_EQ(request.header("X-SAFE-Hops"), "1");
  EXPECT_FALSE(request.has("Authorization") || request.has("X-Other"));
  gateway.await_state(id, "finished");
  EXPECT_EQ(gateway.property(id, "ResponseCode"), "200");
  EXPECT_EQ(component_count(gateway, "main", "sent"), 1);
}

TEST(Route, OnlyAnHttpInputHasAPath) {
  Gateway gateway(
      {.config = input_to("'end'") + "[output.end]\ntype = 'sink'\n[input.inner]\ntype = 'router'\nto = 'end'\n"});
  for (const char* path : {"/in/none", "/in/end", "/in/inner", "/in/http-safe", "/in/"}) {
    EXPECT_EQ(gateway.exchange({.method = "POST", .path = path}).status, 404) << path;
  }
  gateway.await_state(gateway.post("/in/in"), "finished");
  EXPECT_EQ(gateway.count("finished"), 1);
}

TEST(Connector, AListGivesEachOutputItsOwnCopy) {
  Target quick, slow;
  slow.hold();
  Gateway gateway({.config = input_to("['quick', 'slow']") + http_output("quick", quick.url("/${id}")) +
                             http_output("slow", slow.url())});
  const std::string id = gateway.post("/in/in", "both");
  EXPECT_EQ(quick.first().path, "/" + id + "-1");
  EXPECT_EQ(slow.first().id(), id + "-2");
  EXPECT_EQ(slow.first().body, "both");
  gateway.await_events(id, "attempt");
  EXPECT_EQ(gateway.state(id), "pending");
  slow.release();
  gateway.await_state(id, "finished");
  EXPECT_THAT(components_in(gateway, id + "-2", "attempt"), ElementsAre("quick", "slow"));
}

TEST(Connector, TheFirstRuleWhoseConditionsAllHoldWins) {
  Target both, one;
  Gateway gateway({.config = input_to(R"([
      { if = { "http:header:x-kind" = "^a$", "http:query" = "urgent" }, to = "both" },
      { if = { "http:header:X-Kind" = "" }, to = "one" },
      { if = { "http:method" = "PUT" }, to = "error_queue" }])") +
                             http_output("both", both.url()) + http_output("one", one.url())});
  gateway.await_state(gateway.post("/in/in?urgent=1", "1", {{"X-Kind", "a"}}), "finished");
  gateway.await_state(gateway.post("/in/in", "2", {{"X-Kind", "a"}}), "finished");
  EXPECT_EQ(gateway.await_error(gateway.post("/in/in?urgent=1", "3")), "route.no_match");
  gateway.await_state(gateway.submit_request({.method = "PUT", .path = "/in/in"}), "error");
  EXPECT_THAT(bodies_at(both), ElementsAre("1"));
  EXPECT_THAT(bodies_at(one), ElementsAre("2"));
  EXPECT_EQ(gateway.api("/api/errorqueue/count"), 2);
}

TEST(Connector, OnSuccessCarriesTheOriginalBodyAndTheResponseCode) {
  Target first(answer(201, "made")), second;
  Gateway gateway(
      {.config = route_to(first.url(), "on_success = 'next'") + http_output("next", second.url("/${ResponseCode}"))});
  const std::string id = gateway.post("/in/in", "order");
  EXPECT_EQ(second.first().path, "/201");
  EXPECT_EQ(second.first().body, "order");
  EXPECT_EQ(second.first().id(), id);
}

TEST(Connector, OnReplyCarriesTheReply) {
  Target asked(answer(200, "answer", {{"Content-Type", "text/x-answer"}})), replies, originals;
  Gateway gateway({.config = route_to(asked.url(), "mode = 'out-in'\non_reply = 'replies'\non_success = 'originals'") +
                             http_output("replies", replies.url()) + http_output("originals", originals.url())});
  const std::string id = gateway.post("/in/in", "question", {{"Content-Type", "text/x-question"}});
  gateway.await_state(id, "finished");
  EXPECT_THAT(bodies_at(replies), ElementsAre("answer"));
  EXPECT_THAT(bodies_at(originals), ElementsAre("question"));
  EXPECT_EQ(replies.first().header("Content-Type"), "text/x-answer");
  EXPECT_NE(replies.first().id(), originals.first().id());
}

TEST(Connector, AReplyWithNowhereToGoIsRecorded) {
  Target asked(answer(200, "answer"));
  Gateway gateway({.config = route_to(asked.url(), "mode = 'out-in'")});
  const std::string id = gateway.post("/in/in", "question");
  gateway.await_state(id, "finished");
  const std::string reply = gateway.api("/api/messages/" + id).at("copies").back().at("id");
  EXPECT_EQ(gateway.admin("/api/messages/" + reply + "/body").body, "answer");
}

TEST(Settings, TakeValuesFromTheMessageAsData) {
  Target target;
  Gateway gateway({.config = route_to(target.url("/u/${http:header:x-user}?q=${http:header:x-query}"), R"(
      method = "$http:method"
      body = "$$5 for ${body} at ${http:path}"
      headers = { X-Id = "${id}", X-Key = { env = "ROUTE_KEY" } })"),
                   .environment = {{"ROUTE_KEY", "k${id}"}}});
  const std::string id = gateway.submit_request(
      {.method = "PUT", .path = "/in/in", .headers = {{"X-User", "a b?#"}, {"X-Query", "1&x=${id}"}}, .body = "tea"});
  const Request request = target.first();
  EXPECT_EQ(request.method, "PUT");
  EXPECT_EQ(request.path, "/u/a%20b%3F%23?q=1%26x%3D%24%7Bid%7D");
  EXPECT_EQ(request.body, "$5 for tea at /in/in");
  EXPECT_EQ(request.header("X-Id"), id);
  EXPECT_EQ(request.header("X-Key"), "k${id}");
}

TEST(Settings, AValueThatIsMissingOrWouldChangeTheRequestIsAMessageError) {
  Target target;
  Gateway gateway({.config = route_to(target.url("/u/${http:header:x-user}"), "headers = { X-Body = '${body}' }")});
  const std::string missing = gateway.post("/in/in");
  for (const std::string& id :
       {missing, gateway.post("/in/in", "a", {{"X-User", "a/b"}}), gateway.post("/in/in", "a", {{"X-User", ".."}}),
        gateway.post("/in/in", "a\r\nX-Added: 1", {{"X-User", "a"}})}) {
    EXPECT_EQ(gateway.await_error(id), "transmission.sending");
  }
  EXPECT_THAT(gateway.property(missing, "ErrorDetail"), HasSubstr("http:header:x-user"));
  EXPECT_EQ(target.count(), 0U);
}

TEST(Settings, ANumberMayBeAProperty) {
  Target target(answer(500));
  Gateway gateway({.config = route_to(target.url(), "retry = { max = '$http:header:x-tries', interval = '10ms' }")});
  EXPECT_EQ(gateway.await_error(gateway.post("/in/in", "a", {{"X-Tries", "2"}})), "connection.retries_exceeded");
  EXPECT_EQ(gateway.await_error(gateway.post("/in/in", "b", {{"X-Tries", "many"}})), "transmission.sending");
  EXPECT_THAT(bodies_at(target), ElementsAre("a", "a", "a"));
}

TEST(Settings, TheListsJudgeAnAddressFromAPropertyButNotOneFromTheFile) {
  Target denied(answer(200), {.address = "127.0.0.2"}), allowed;
  Gateway gateway({.config = route_to("$http:header:x-url", "on_failure = 'fixed'") +
                             http_output("fixed", denied.url("/${rhapsody:ErrorCause}")) +
                             "[targets]\ndeny = ['127.0.0.2/32']\n"});
  gateway.await_state(gateway.post("/in/in", "a", {{"X-Url", allowed.url("/a/b?c=d")}}), "finished");
  EXPECT_EQ(allowed.first().path, "/a/b?c=d");
  gateway.await_state(gateway.post("/in/in", "b", {{"X-Url", denied.url("/chosen")}}), "finished");
  EXPECT_EQ(denied.count(), 1U);
  EXPECT_EQ(denied.first().path, "/target.denied");
}

std::string router_between(const Target& left, const Target& right, const std::string& destination) {
  return input_to("'hub'") + "[output.hub]\ntype = 'router'\n" + destination +
         "\n[input.left]\ntype = 'router'\nto = 'to_left'\n[input.right]\ntype = 'router'\nto = 'to_right'\n" +
         http_output("to_left", left.url()) + http_output("to_right", right.url());
}

TEST(Router, HandsACopyToEachInputThatItNames) {
  Target left, right;
  Gateway gateway({.config = router_between(left, right, "destination = ['left', 'right']")});
  const std::string id = gateway.post("/in/in");
  EXPECT_EQ(left.first().id(), id + "-1");
  EXPECT_EQ(right.first().id(), id + "-2");
  gateway.await_state(id, "finished");
}

TEST(Router, AnUnknownOrMissingNameMeansTheErrorQueue) {
  Target left, right;
  Gateway gateway({.config = router_between(left, right, "destination = '$http:header:x-side'")});
  EXPECT_EQ(gateway.await_error(gateway.post("/in/in")), "route.no_match");
  for (const char* side : {"middle", "in", "to_left"}) {
    EXPECT_EQ(gateway.await_error(gateway.post("/in/in", "a", {{"X-Side", side}})), "route.no_match") << side;
  }
  EXPECT_EQ(left.count() + right.count(), 0U);
}

TEST(Router, ThePropertyBeatsTheSetting) {
  Target left, right;
  Gateway gateway({.config = router_between(left, right, "destination = 'left'")});
  gateway.api("/api/components/hub/stop", "POST");
  const std::string id = gateway.post("/in/in");
  gateway.api("/api/messages/" + id + "/edit", "POST", R"({"properties": {"router:Destination": "right"}})");
  gateway.api("/api/components/hub/start", "POST");
  gateway.await_state(id, "finished");
  EXPECT_EQ(left.count(), 0U);
  EXPECT_EQ(right.count(), 1U);
}

}  // namespace
}  // namespace safegate::test
