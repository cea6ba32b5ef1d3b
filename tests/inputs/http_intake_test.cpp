#include "inputs/http_intake.h"

#include <gmock/gmock.h>

#include "http/client.h"
#include "http/headers.h"
#include "net/listener.h"

namespace safegate::inputs {
namespace {

using engine::RefusalReason;
using testing::HasSubstr;

// An intake on a loopback port, whose shard is this fixture.
class Intake : public testing::Test, engine::Intake, engine::Readiness, http::Completion {
 protected:
  Intake() {
    graph_.components["orders"] = {.name = "orders", .role = config::Role::input, .type = "http"};
    graph_.components["http-safe"] = {.name = "http-safe", .role = config::Role::input, .type = "http-safe"};
    graph_.components["inner"] = {.name = "inner", .role = config::Role::input, .type = "router"};
    graph_.components["out"] = {.name = "out", .role = config::Role::output, .type = "http"};
    Result<net::ListenSockets> listening = net::listen_on(*net::Address::parse("127.0.0.1:0"));
    origin_ = http::parse_url("http://" + listening->address.text())->origin;
    intake_.server().listen(std::move(listening->sockets[0]));
  }

  http::Response ask(std::string_view target, std::string_view headers = {}, std::string_view method = "PUT") {
    intake_.configure(settings_, std::make_shared<config::Graph>(graph_),
                      std::make_shared<net::AddressPolicy>(policy_));
    client_.send({.origin = origin_,
                  .method = method,
                  .target = target,
                  .headers = headers,
                  .body = "body",
                  .deadline = now() + 60s,
                  .keep_headers = true,
                  .keep_body = kKiB},
                 *this);
    loop_.run();
    return response_;
  }

  http::Response submit(const std::string& more = {}, const std::string& target = "http://127.0.0.2/") {
    return ask("/http-safe/in", "X-SAFE-Accept-Regex: ^2\r\nX-SAFE-Target-URI: " + target + "\r\n" + more);
  }

  uint64_t refused(RefusalReason reason) const { return metrics_.refused[static_cast<size_t>(reason)].get(); }

  Settings settings_;
  config::Graph graph_;
  net::AddressPolicy policy_;
  engine::CommitResult commit_result_ = engine::CommitResult::stored;
  std::string stopped_;
  std::optional<std::string_view> why_not_ready_;
  std::vector<std::shared_ptr<Content>> handed_over_;
  engine::ShardMetrics metrics_;
  const MessageId id_{1, 2, 3};

 private:
  void accept(std::shared_ptr<Content> content, engine::EnqueueOptions /*enqueue_options*/,
              engine::CommitListener& commit_listener, uint64_t request_id) override {
    handed_over_.push_back(std::move(content));
    loop_.post(
        [this, &commit_listener, request_id] { commit_listener.on_commit_result(request_id, commit_result_, id_); });
  }
  std::optional<std::string_view> why_not_ready() const override { return why_not_ready_; }
  void done(http::Outcome&& outcome) override {
    response_ = outcome ? *outcome : http::Response{.body = outcome.error().message};
    loop_.stop();
  }

  net::Loop loop_;
  HttpIntake intake_{{loop_, *this, *this, metrics_, [this](std::string_view name) { return name == stopped_; }}};
  net::Resolver resolver_{loop_, {}};
  http::Client client_{loop_, resolver_};
  std::shared_ptr<const http::Origin> origin_;
  http::Response response_;
};

TEST_F(Intake, AnswersWithTheIdOnceStored) {
  const http::Response response = submit("A: b\r\n");
  EXPECT_EQ(response.status, 204);
  EXPECT_EQ(http::find_header(response.headers, "X-SAFE-Correlation-Id"), id_.text());
  ASSERT_EQ(handed_over_.size(), 1u);
  const Content& content = *handed_over_[0];
  EXPECT_EQ(content.arrival.input, "http-safe");
  EXPECT_EQ(content.method, "PUT");
  EXPECT_EQ(content.headers, "A: b\r\n");
  EXPECT_EQ(content.body, "body");
  EXPECT_EQ(metrics_.accepted.get(), 1u);
}

TEST_F(Intake, FindsOnlyHttpInputs) {
  EXPECT_EQ(ask("/in/orders/?a=1").status, 204);
  for (const char* path : {"/", "/in/", "/in/inner", "/in/out", "/in/http-safe", "/in/orders/1", "/http-safe/inn"}) {
    EXPECT_EQ(ask(path).status, 404) << path;
  }
  EXPECT_THAT(ask("/http-safe/in/?a").body, HasSubstr("Missing mandatory header"));
  ASSERT_EQ(handed_over_.size(), 1u);
  EXPECT_EQ(handed_over_[0]->arrival.input, "orders");
  EXPECT_EQ(handed_over_[0]->path, "/in/orders/?a=1");
  EXPECT_EQ(refused(RefusalReason::not_found), 7u);
  EXPECT_EQ(refused(RefusalReason::bad_request), 1u);
}

TEST_F(Intake, NeedsOneOfTheTokens) {
  settings_.tokens = {"old", "newer"};
  for (const std::string token : {"", "ol", "olde", "OLD"}) {
    EXPECT_EQ(submit("X-SAFE-Token: " + token + "\r\n").status, 401) << token;
  }
  EXPECT_EQ(ask("/in/unknown").status, 401);
  EXPECT_TRUE(handed_over_.empty());
  EXPECT_EQ(refused(RefusalReason::unauthorized), 5u);
  EXPECT_EQ(submit("X-SAFE-Token: old\r\n").status, 204);
  EXPECT_EQ(ask("/in/orders", "x-safe-token: newer\r\n").status, 204);
  EXPECT_EQ(ask("/healthz", {}, "GET").status, 200);
}

TEST_F(Intake, JudgesTargetAndCallback) {
  policy_.deny = {*net::AddressRule::parse("127.0.0.3")};
  const std::string callback = "X-SAFE-Callback-URI: http://127.0.0.3/\r\n";
  EXPECT_THAT(submit({}, "http://127.0.0.3/").body, testing::ContainsRegex("Target-URI.*targets.deny"));
  EXPECT_THAT(submit(callback).body, testing::ContainsRegex("Callback-URI.*targets.deny"));
  EXPECT_EQ(refused(RefusalReason::denied), 2u);
  policy_.callback_allow = policy_.deny;
  EXPECT_EQ(submit(callback).status, 204);
  EXPECT_EQ(submit({}, "http://127.0.0.3/").status, 403);
}

TEST_F(Intake, EndsALoopPastMaxSends) {
  EXPECT_EQ(ask("/in/orders", "X-SAFE-Hops: 50\r\n").status, 204);
  EXPECT_EQ(ask("/in/orders", "X-SAFE-Hops: 51\r\n").status, 508);
  EXPECT_EQ(submit("X-SAFE-Hops: 4294967296\r\n").status, 508);
}

TEST_F(Intake, AsksTheSenderToComeBack) {
  commit_result_ = engine::CommitResult::full;
  stopped_ = "orders";
  for (const http::Response& response : {submit(), ask("/in/orders")}) {
    EXPECT_EQ(response.status, 503);
    EXPECT_TRUE(http::find_header(response.headers, "Retry-After"));
    EXPECT_THAT(response.body, testing::AnyOf(HasSubstr("storage.max_size"), HasSubstr("orders is stopped")));
  }
  EXPECT_EQ(refused(RefusalReason::storage_full), 1u);
  EXPECT_EQ(refused(RefusalReason::unavailable), 1u);
  EXPECT_EQ(metrics_.accepted.get(), 0u);
}

TEST_F(Intake, IsHealthyEvenWhenNotReady) {
  EXPECT_EQ(ask("/readyz", {}, "GET").status, 200);
  why_not_ready_ = "stopping";
  EXPECT_EQ(ask("/readyz", {}, "GET").status, 503);
  EXPECT_EQ(ask("/healthz", {}, "GET").status, 200);
}

}  // namespace
}  // namespace safegate::inputs
