#include <gmock/gmock.h>
#include <poll.h>

#include <list>

#include "http/running_server.h"

namespace safegate::http {
namespace {

void expect_refusal(const test::Response& response, int status, const std::string& text) {
  EXPECT_EQ(response.status, status);
  EXPECT_THAT(response.body, testing::HasSubstr(text));
}

TEST(ServerLimits, LetsAClientThatSendsAllFirstReadItsRefusal) {
  const RunningServer running;
  EXPECT_EQ(running.connect().exchange_raw(post("/", std::string(kMiB, 'a'))).status, 200);
  test::Client client = running.connect();
  EXPECT_TRUE(client.send(post("/", std::string(16 * kMiB, 'a'))));
  expect_refusal(client.read(), 413, "1MiB (ingress.max_body)");
  EXPECT_TRUE(client.closes());
  expect_refusal(running.connect().exchange_raw(post("/" + std::string(kMiB, 'a'))), 431, "64KiB (ingress.max_head)");
}

TEST(ServerLimits, DoesNotLingerOnASilentClient) {
  RunningServer running;
  test::Client client = running.connect();
  EXPECT_EQ(client.exchange_raw("nonsense\r\n").status, 400);
  running.await([&] { return running.server.connections() == 0; });
}

TEST(ServerLimits, TimesAWholeRequestAndNotItsPauses) {
  const RunningServer running({.read_timeout = 100ms});
  test::Client client = running.connect();
  client.send(post_head("/", kMiB));
  ASSERT_TRUE(test::eventually([&] { return client.has_input() || !client.send("a"); }));
  expect_refusal(client.read(), 408, "100ms (ingress.read_timeout)");
}

TEST(ServerLimits, ClosesIdleConnectionsButNotThoseThatAwaitAnAnswer) {
  RunningServer running;
  test::Client waiting = running.connect();
  waiting.send(post("/hold"));
  running.await_held(1);
  running.call([&] { running.server.configure({.read_timeout = 20ms, .idle_timeout = 50ms}); });
  EXPECT_TRUE(running.connect().closes());
  running.answer_held();
  EXPECT_EQ(waiting.read().status, 204);
  EXPECT_TRUE(waiting.closes());
}

TEST(ServerLimits, TakesOnlySoManyPipelinedRequestsAtATime) {
  RunningServer running;
  test::Client client = running.connect();
  std::string requests;
  for (int i = 0; i < 300; ++i) requests += post("/hold");
  client.send(requests);
  for (const size_t count : {128, 128, 44}) {
    running.await_held(count);
    running.answer_held();
    for (size_t i = 0; i < count; ++i) ASSERT_EQ(client.read().status, 204);
  }
}

TEST(ServerLimits, StopsReadingFromAClientThatDoesNotReadAndLosesNothing) {
  constexpr size_t kRequests = 2000;
  RunningServer running;
  test::Client client = running.connect();
  const std::string body = counting_text(32 * kKiB);
  const std::jthread sender([&] {
    for (size_t i = 0; i < kRequests; ++i) client.send(post("/", body));
  });
  size_t served = 0;
  // The server has stopped when the sender is blocked and further loop iterations serve nothing.
  EXPECT_TRUE(test::eventually([&] {
    running.catch_up();
    const size_t before = std::exchange(served, running.call([&] { return running.requests; }));
    pollfd watch{.fd = client.fd(), .events = POLLOUT};
    return served == kRequests || (served > 0 && served == before && ::poll(&watch, 1, 0) == 0);
  }));
  EXPECT_LT(served, kRequests / 2);
  for (size_t i = 0; i < kRequests; ++i) ASSERT_TRUE(client.read().body == body);
}

TEST(ServerLimits, FinishesManyUploadsThatTogetherExceedTheBudget) {
  constexpr int kUploads = 24;
  RunningServer running({.max_buffered = 2 * kMiB});
  const std::string body = counting_text(kMiB);
  std::list<test::Client> clients;
  for (int i = 0; i < kUploads; ++i) clients.emplace_back(running.endpoint).send(post_head("/", body.size()));
  std::atomic<int> echoed = 0;
  {
    std::vector<std::jthread> senders;
    for (test::Client& client : clients)
      senders.emplace_back([&] { echoed += client.exchange_raw(body).body == body; });
  }
  EXPECT_EQ(echoed, kUploads);
  EXPECT_LT(running.call([&] { return running.peak_buffered; }), 4 * kMiB);
  EXPECT_EQ(running.call([&] { return running.server.buffered(); }), 0U);
}

TEST(ServerLimits, StopsReadingUntilAnswersMakeRoom) {
  RunningServer running({.max_buffered = 1000});
  test::Client first = running.connect();
  first.send(post("/hold", std::string(2000, 'a')));
  running.await_held(1);
  test::Client second = running.connect();
  second.send(post("/", "b"));
  running.catch_up();
  EXPECT_FALSE(second.has_input());
  running.answer_held();
  EXPECT_EQ(second.read().body, "b");
}

TEST(ServerLimits, FinishesManyChunkedUploadsThatTogetherExceedTheBudget) {
  constexpr int kUploads = 12;
  RunningServer running({.max_buffered = 2 * kMiB});
  const std::string body = counting_text(kMiB);
  const std::string request =
      "POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n100000\r\n" + body + "\r\n0\r\n\r\n";
  std::atomic<int> echoed = 0;
  {
    std::vector<std::jthread> senders;
    for (int i = 0; i < kUploads; ++i)
      senders.emplace_back([&] { echoed += running.connect().exchange_raw(request).body == body; });
  }
  EXPECT_EQ(echoed, kUploads);
  EXPECT_LT(running.call([&] { return running.peak_buffered; }), 4 * kMiB);
  EXPECT_EQ(running.call([&] { return running.server.buffered(); }), 0U);
}

TEST(ServerLimits, DropsAStalledUploadForOneThatNeedsItsMemory) {
  RunningServer running({.read_timeout = 1h, .max_buffered = 64 * kKiB});
  test::Client stalled = running.connect();
  stalled.send(post_head("/", kMiB) + std::string(200 * kKiB, 'a'));
  running.await([&] { return running.server.buffered() >= kMiB; });
  EXPECT_EQ(running.connect().exchange_raw(post("/", std::string(4 * kKiB, 'a'))).status, 200);
  EXPECT_FALSE(stalled.has_input());

  EXPECT_EQ(running.connect().exchange_raw(post("/", std::string(200 * kKiB, 'a'))).status, 200);
  expect_refusal(stalled.read(), 408, "stalled while others needed its memory (ingress.max_buffered)");
}

TEST(ServerLimits, UploadsThatPauseAndHoldLittleAreNotDropped) {
  RunningServer running({.read_timeout = 1h, .max_buffered = 4 * kMiB});
  const std::string piece = counting_text(10 * kKiB), chunk = "2800\r\n" + piece + "\r\n", body = counting_text(kMiB);
  std::list<test::Client> chunked, counted;
  for (int i = 0; i < 20; ++i) {
    chunked.emplace_back(running.endpoint)
        .send("POST / HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n" + chunk);
  }
  for (int i = 0; i < 3; ++i) counted.emplace_back(running.endpoint).send(post_head("/", kMiB) + body.substr(0, 10));
  running.catch_up();
  for (test::Client& client : chunked) client.send(chunk);
  for (test::Client& client : counted) client.send(body.substr(10, 10));
  running.catch_up();

  EXPECT_EQ(running.connect().exchange_raw(post("/", body)).status, 200);
  for (test::Client& client : chunked) EXPECT_TRUE(client.exchange_raw("0\r\n\r\n").body == piece + piece);
  for (test::Client& client : counted) EXPECT_TRUE(client.exchange_raw(body.substr(20)).body == body);
}

TEST(ServerLimits, DropsAClientThatDoesNotReadWhenMemoryIsShort) {
  RunningServer running({.max_body = 32 * kMiB, .max_buffered = 32 * kKiB});
  test::Client deaf = running.connect();
  deaf.send(post("/", std::string(32 * kMiB, 'a')));
  running.await([&] { return running.requests == 1 && running.server.connections() == 0; });
  EXPECT_EQ(running.call([&] { return running.server.buffered(); }), 0U);
}

TEST(ServerLimits, DoesNotBlameARequestForTheTimeThatItHadNoRoom) {
  RunningServer running({.read_timeout = 1h, .max_buffered = 400 * kKiB});
  test::Client first = running.connect(), second = running.connect();
  first.send(post("/hold", std::string(250 * kKiB, 'a')));
  running.await_held(1);
  second.send(post_head("/", kMiB) + std::string(80 * kKiB, 'a'));
  running.catch_up();
  running.call([&] { running.server.configure({.read_timeout = 1ms, .max_buffered = 400 * kKiB}); });
  expect_refusal(second.read(), 503, "ingress.max_buffered");
}

TEST(ServerLimits, TakesFewerPipelinedRequestsWhileTheBacklogIsLong) {
  RunningServer running({.max_backlog = 80 * kKiB});
  test::Client flood = running.connect();
  std::string requests;
  for (int i = 0; i < 100; ++i) requests += post("/hold");
  flood.send(requests);
  running.await([&] { return !running.held.empty(); });
  EXPECT_EQ(running.connect().exchange_raw(post("/")).status, 200);
  EXPECT_LE(running.call([&] { return running.held.size(); }), 10U);
  for (size_t answered = 0; answered < 100;) {
    running.await([&] { return !running.held.empty(); });
    running.answer_held();
    answered = running.call([&] { return running.requests - 1 - running.held.size(); });
  }
  for (int i = 0; i < 100; ++i) ASSERT_EQ(flood.read().status, 204);
}

TEST(ServerLimits, ClosesTheMostStalledConnectionForANewOne) {
  RunningServer running({.read_timeout = 1h, .max_connections = 4});
  test::Client waiting = running.connect();
  waiting.send(post("/hold"));
  running.await_held(1);
  std::list<test::Client> stalled;
  for (int i = 0; i < 6; ++i) stalled.emplace_back(running.endpoint).send("P");
  EXPECT_EQ(running.connect().exchange_raw(post("/")).status, 200);
  expect_refusal(stalled.front().read(), 408, "others needed its connection");
  running.answer_held();
  EXPECT_EQ(waiting.read().status, 204);
}

TEST(ServerLimits, HoldsNewConnectionsBackUntilAnIdleOneMakesWay) {
  RunningServer running({.max_connections = 2});
  std::list<test::Client> busy;
  for (size_t i = 1; i <= 2; ++i) {
    busy.emplace_back(running.endpoint).send(post("/hold"));
    running.await_held(i);
  }
  test::Client late = running.connect();
  late.send(post("/"));
  running.catch_up();
  EXPECT_FALSE(late.has_input());
  running.answer_held();
  EXPECT_EQ(late.read().status, 200);
  EXPECT_EQ(busy.front().read().status, 204);
  EXPECT_TRUE(busy.front().closes());
}

}  // namespace
}  // namespace safegate::http
