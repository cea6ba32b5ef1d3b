#include <sys/socket.h>

#include <algorithm>
#include <list>

#include "base/units.h"
#include "http/client_fixture.h"

namespace safegate::http {
namespace {

class ClientBudget : public ClientFixture {
 protected:
  ClientBudget() {
    client.emplace(loop, *resolver, ClientSettings{.max_buffered = 64 * kKiB, .max_unsent = 64 * kKiB});
  }

  void start_many(int count, const std::string& url, const ClientRequest& request) {
    for (int i = 0; i < count; ++i) start(url, request, awaited.emplace_back());
  }
  const Outcome& first_outcome() {
    const auto is_done = [](const AwaitedOutcome& each) { return each.outcome.has_value(); };
    loop.run_until([&] { return std::ranges::any_of(awaited, is_done); });
    return *std::ranges::find_if(awaited, is_done)->outcome;
  }
  static test::Behaviour stall_after(const std::string& bytes) {
    return [bytes](test::Exchange& exchange) {
      exchange.send(bytes);
      exchange.pause(1h);
    };
  }

  const std::string large = std::string(200 * kKiB, 'a');
  std::list<AwaitedOutcome> awaited;
};

TEST_F(ClientBudget, AnswersThatTogetherExceedItAllArriveWhole) {
  const test::Target counted(test::answer(200, large));
  const test::Target chunked(
      test::answer_raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n32000\r\n" + large + "\r\n0\r\n\r\n"));
  for (const test::Target* target : {&counted, &chunked}) start_many(20, target->url(), {.keep_body = large.size()});
  for (AwaitedOutcome& each : awaited) {
    const Outcome outcome = finish(each);
    ASSERT_EQ(status_of(outcome), 200);
    EXPECT_TRUE(outcome->body == large && !outcome->doubtful);
  }
}

TEST_F(ClientBudget, AnAnswerThatStallsInItsBodyIsCutAndKeepsItsStatus) {
  const test::Target stalling(stall_after("HTTP/1.1 201 Created\r\nContent-Length: 204801\r\n\r\n" + large));
  start_many(12, stalling.url(), {.keep_body = 201 * kKiB});
  const test::Target healthy(test::answer(200, "small"));
  EXPECT_EQ(status_of(exchange(healthy.url(), {.keep_body = 201 * kKiB})), 200);
  const Outcome& outcome = first_outcome();
  ASSERT_EQ(status_of(outcome), 201);
  EXPECT_TRUE(outcome->doubtful && outcome->cut_for_memory);
}

TEST_F(ClientBudget, AnswersThatPauseAndHoldLittleArriveWhole) {
  client.emplace(loop, *resolver, ClientSettings{.max_buffered = 8 * kMiB});
  const auto pausing = [](const std::string& answer) {
    return [answer](test::Exchange& exchange) {
      exchange.send(answer.substr(0, 8000));
      exchange.pause(100ms);
      exchange.send(answer.substr(8000, 2000));
      exchange.pause(1500ms);
      exchange.send(answer.substr(10'000));
    };
  };
  const test::Target counted(pausing("HTTP/1.1 200 OK\r\nContent-Length: 204800\r\n\r\n" + large));
  const test::Target chunked(
      pausing("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n32000\r\n" + large + "\r\n0\r\n\r\n"));
  for (const test::Target* target : {&counted, &chunked}) start_many(30, target->url(), {.keep_body = kMiB});
  for (AwaitedOutcome& each : awaited) {
    const Outcome outcome = finish(each);
    ASSERT_EQ(status_of(outcome), 200);
    EXPECT_TRUE(outcome->body == large && !outcome->doubtful);
  }
}

// Five of these answers get memory at once, and the sixth when they have stalled for a second.
TEST_F(ClientBudget, AnAnswerThatWaitedForRoomGetsThatTimeBackAndThenTimesOut) {
  const test::Target stalling(
      stall_after("HTTP/1.1 200 OK\r\nContent-Length: 2000000\r\n\r\n" + std::string(kMiB, 'a')));
  const Instant deadline = now() + 3s;
  start_many(6, stalling.url(), {.deadline = deadline, .keep_body = 2 * kMiB});
  for (AwaitedOutcome& each : awaited) expect_failure(finish(each), net::ConnectionFailure::Kind::timeout, "reading");
  EXPECT_GE(now(), deadline + 200ms);
}

TEST_F(ClientBudget, AnAnswerThatStallsInItsHeadFails) {
  const test::Target stalling(stall_after("HTTP/1.1 200 OK\r\nLong: " + large));
  start_many(4, stalling.url(), {.keep_headers = true});
  expect_failure(first_outcome(), net::ConnectionFailure::Kind::broken, "stalled in its answer");
}

TEST_F(ClientBudget, ATargetThatStopsReadingIsDropped) {
  const test::Fd deaf = test::bind_socket({}, SOCK_STREAM);
  test::require_call(::listen(deaf.get(), 16) == 0, "listen");
  const std::string body(32 * kMiB, 'a');
  start_many(9, "http://127.0.0.1:" + std::to_string(test::port_of(deaf)), {.body = body});
  expect_failure(first_outcome(), net::ConnectionFailure::Kind::dropped, "stopped reading the request");
  EXPECT_EQ(client->in_flight(), 8U);
}

TEST_F(ClientBudget, BodiesCountByTheirSizeAsTheyDoForTheScheduler) {
  client.emplace(loop, *resolver, ClientSettings{.max_unsent = 8 * kMiB});
  const test::Fd deaf = test::bind_socket({}, SOCK_STREAM);
  test::require_call(::listen(deaf.get(), 16) == 0, "listen");
  const std::string body(513 * kKiB, 'a');
  start_many(15, "https://127.0.0.1:" + std::to_string(test::port_of(deaf)),
             {.body = body, .deadline = now() + 1300ms});
  for (AwaitedOutcome& each : awaited) expect_failure(finish(each), net::ConnectionFailure::Kind::timeout, "timed out");
}

TEST_F(ClientBudget, AnExchangeThatAwaitsItsAnswerGivesUpOnlyItsBodyAndOnlyIfItMay) {
  test::Target target;
  target.hold();
  AwaitedOutcome keeping, releasing;
  start(target.url(), {.body = large}, keeping);
  start(target.url(), {.body = large, .may_release_body = true}, releasing);
  loop.run_until([&] { return releasing.released && target.count() == 2; });
  target.release();
  EXPECT_EQ(status_of(finish(keeping)), 200);
  const Outcome outcome = finish(releasing);
  ASSERT_EQ(status_of(outcome), 200);
  EXPECT_FALSE(outcome->cut_request_short);
  EXPECT_FALSE(keeping.released);
}

}  // namespace
}  // namespace safegate::http
