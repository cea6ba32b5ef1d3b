#pragma once

#include <gmock/gmock.h>

#include "http/client.h"
#include "net/test_loop.h"
#include "support/name_server.h"
#include "support/target.h"

namespace safegate::http {

struct AwaitedOutcome final : Completion {
  void done(Outcome&& result) override {
    EXPECT_FALSE(outcome) << "completed twice";
    outcome = std::move(result);
  }
  void on_body_released() override { released = true; }

  std::optional<Outcome> outcome;
  bool released = false;
};

class ClientFixture : public testing::Test {
 protected:
  void start(const std::string& url, ClientRequest request, AwaitedOutcome& awaited) {
    const Url parsed = *parse_url(url);
    request.origin = parsed.origin;
    request.target = parsed.target;
    if (request.method.empty()) request.method = "POST";
    client->send(std::move(request), awaited);
    EXPECT_FALSE(awaited.outcome) << "completed inside send";
  }

  Outcome finish(AwaitedOutcome& awaited) {
    loop.run_until([&] { return awaited.outcome.has_value(); });
    return *awaited.outcome;
  }

  Outcome exchange(const std::string& url, ClientRequest request = {}) {
    AwaitedOutcome awaited;
    start(url, std::move(request), awaited);
    return finish(awaited);
  }

  static int status_of(const Outcome& outcome) {
    if (!outcome) ADD_FAILURE() << outcome.error().message;
    return outcome ? outcome->status : 0;
  }

  static void expect_failure(const Outcome& outcome, net::ConnectionFailure::Kind kind, const std::string& text) {
    ASSERT_FALSE(outcome) << "answered " << outcome->status;
    EXPECT_EQ(outcome.error().kind, kind) << outcome.error().message;
    EXPECT_THAT(outcome.error().message, testing::HasSubstr(text));
  }

  test::NameServer names;
  net::TestLoop loop;
  std::optional<net::Resolver> resolver{std::in_place, loop, std::vector{net::loopback(names.endpoint().port)}};
  std::optional<Client> client{std::in_place, loop, *resolver};
};

}  // namespace safegate::http
