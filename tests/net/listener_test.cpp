#include "net/listener.h"

#include <gmock/gmock.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "net/test_loop.h"
#include "support/socket.h"

namespace safegate::net {
namespace {

TEST(Listener, SpreadsConnectionsOverSocketsOnOnePickedPort) {
  TestLoop loop;
  Result<ListenSockets> listening = listen_on(loopback(0), 3);
  ASSERT_TRUE(listening);
  int accepted[3] = {};
  std::vector<std::unique_ptr<Acceptor>> acceptors;
  for (int i = 0; i < 3; ++i) {
    acceptors.push_back(
        std::make_unique<Acceptor>(loop, std::move(listening->sockets[i]), [&, i](const Descriptor& socket, const Ip&) {
          int no_delay = 0;
          socklen_t size = sizeof no_delay;
          getsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &no_delay, &size);
          EXPECT_EQ(no_delay, 1);
          ++accepted[i];
        }));
  }
  for (int i = 0; i < 120; ++i) test::Stream::connect({.port = listening->address.port});
  loop.run_until([&] { return accepted[0] + accepted[1] + accepted[2] == 120; });
  EXPECT_THAT(accepted, testing::Each(testing::Gt(0)));
}

TEST(Listener, RefusesToShareItsPortWithAnotherGateway) {
  for (const size_t count : {1, 2}) {
    const Result<ListenSockets> first = listen_on(loopback(0), count);
    const Result<ListenSockets> second = listen_on(first->address, count);
    ASSERT_FALSE(second);
    EXPECT_THAT(second.error().message, testing::HasSubstr(first->address.text() + ": Address already in use"));
  }
}

TEST(Listener, RestsWhileThereAreNoDescriptorsAndThenAccepts) {
  TestLoop loop;
  Result<ListenSockets> listening = listen_on(loopback(0));
  int accepted = 0;
  const Acceptor acceptor(loop, std::move(listening->sockets[0]), [&](const Descriptor&, const Ip&) { ++accepted; });
  int turns = 0;
  loop.each_turn([&] { return ++turns, false; });
  const test::Stream client = test::Stream::connect({.port = listening->address.port});
  // UBSan needs a descriptor the first time that it checks a type.
  loop.run_until([&] { return accepted == 1; });
  const test::Stream waiting = test::Stream::connect({.port = listening->address.port});
  {
    const NoDescriptors none;
    // Time is the input: spinning shows as many loop iterations within it.
    const Instant end = now() + 200ms;
    loop.run_until([&] { return now() >= end; });
  }
  EXPECT_EQ(accepted, 1);
  EXPECT_LT(turns, 300);
  loop.run_until([&] { return accepted == 2; });
}

}  // namespace
}  // namespace safegate::net
