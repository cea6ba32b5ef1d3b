// The test stands where systemd would, at the other end of NOTIFY_SOCKET and LISTEN_FDS.
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <future>
#include <utility>

#include "e2e/tcp_support.h"
#include "support/gateway.h"

namespace safegate::test {
namespace {

class ServiceManager {
 public:
  explicit ServiceManager(bool is_abstract = false) : name_((is_abstract ? "@" : "") + folder_.path("notify")) {
    sockaddr_un address{.sun_family = AF_UNIX};
    require(name_.size() < sizeof address.sun_path, "the scratch folder's path is too long for a socket");
    name_.copy(address.sun_path, name_.size());
    if (is_abstract) address.sun_path[0] = '\0';
    const auto length = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + name_.size());
    require_call(bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), length) == 0, "bind");
  }

  const std::string& name() const { return name_; }

  // Returns the next notification, and acts on it if it is for the file descriptor store.
  std::string next() {
    char bytes[256];
    iovec text{bytes, sizeof bytes};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{.msg_iov = &text, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    ssize_t size = 0;
    require(eventually([&] { return (size = recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)) >= 0; }),
            "no notification came");
    std::string news(bytes, static_cast<size_t>(size));
    const std::string name = news.substr(news.rfind('=') + 1);
    if (news.starts_with("FDSTORE=1\nFDNAME=")) {
      int descriptor = -1;
      std::memcpy(&descriptor, control + CMSG_LEN(0), sizeof descriptor);
      stored_.emplace(name, descriptor);
    }
    if (news.starts_with("FDSTOREREMOVE=1\nFDNAME=")) stored_.erase(name);
    return news;
  }

  void await(const std::string& news) {
    while (next() != news) continue;
  }

  size_t stored() const { return stored_.size(); }

  // Starts the gateway with what is in the store.
  void start(Gateway& gateway) {
    Environment& environment = gateway.options.environment;
    environment = {{"NOTIFY_SOCKET", name_}, {"FDSTORE", "100"}};
    gateway.options.sockets.clear();
    for (const auto& [name, socket] : stored_) {
      environment["LISTEN_FDNAMES"] += name + ":";
      gateway.options.sockets.push_back(socket.get());
    }
    auto ready = std::async(std::launch::async, [this] { await("READY=1"); });
    gateway.start();
    ready.get();
  }

 private:
  ScratchFolder folder_;
  Fd socket_{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::string name_;
  std::multimap<std::string, Fd> stored_;
};

TEST(Notify, ReadyComesOnceItListensAndStoppingSaysHowLongThatMayTake) {
  for (const bool is_abstract : {false, true}) {
    ServiceManager manager(is_abstract);
    Gateway gateway(
        {.config = "shutdown.grace = '10m'", .environment = {{"NOTIFY_SOCKET", manager.name()}}, .start = false});
    gateway.launch();
    EXPECT_EQ(manager.next(), "READY=1");
    EXPECT_EQ(run_safegate({"status", "--data", gateway.data()}).exit_code, 0);
    gateway.stop();
    EXPECT_EQ(manager.next(), "STOPPING=1\nEXTEND_TIMEOUT_USEC=630000000");
  }
}

TEST(Notify, EvenAFailedReloadEndsInReady) {
  ServiceManager manager;
  Gateway gateway({.environment = {{"NOTIFY_SOCKET", manager.name()}}});
  EXPECT_EQ(manager.next(), "READY=1");
  gateway.write_config("no_such_key = 1");
  const auto before = now().time_since_epoch() / 1us;
  gateway.signal(SIGHUP);
  const std::string news = manager.next();
  ASSERT_THAT(news, testing::StartsWith("RELOADING=1\nMONOTONIC_USEC="));
  const auto sent = std::stoll(news.substr(news.rfind('=') + 1));
  EXPECT_GE(sent, before);
  EXPECT_LE(sent, now().time_since_epoch() / 1us);
  EXPECT_EQ(manager.next(), "READY=1");
  EXPECT_TRUE(gateway.logged("not reloaded"));
}

TEST(Notify, ABadSocketIsOnlyAWarning) {
  const ScratchFolder folder;
  for (const std::string& name :
       {folder.path("missing"), std::string("relative"), folder.path(std::string(200, 'x'))}) {
    Gateway gateway({.environment = {{"NOTIFY_SOCKET", name}}});
    EXPECT_TRUE(eventually([&] { return gateway.logged("NOTIFY_SOCKET"); })) << name;
    EXPECT_EQ(gateway.exchange({.path = "/readyz"}).status, 200);
  }
}

Fd listening_socket(const Endpoint& endpoint = {}) {
  Fd socket = bind_socket(endpoint, SOCK_STREAM);
  require_call(listen(socket.get(), SOMAXCONN) == 0, "listen");
  return socket;
}

std::string listeners(const Endpoint& intake, const Endpoint& admin) {
  return "ingress.listen = '" + intake.text() + "'\nadmin.listen = '" + admin.text() + "'\n";
}

// Senders that never retry. Half keep their connections until they are told to close them, and half use each once.
class SteadySenders {
 public:
  SteadySenders(const Endpoint& intake, const Request& request) {
    for (int i = 0; i < 6; ++i) {
      senders_.push_back(std::async(std::launch::async, [=, this] { send(intake, request, i % 2 == 0); }));
    }
  }
  ~SteadySenders() { stopping_ = true; }

  void await_more() const {
    require(eventually([this, wanted = acknowledged_ + 30] { return acknowledged_ >= wanted || stopping_; }),
            "the senders got no answers");
  }

  // Returns how many requests were acknowledged, and fails the test if any other was sent in time.
  size_t finish() {
    stopping_ = true;
    for (std::future<void>& sender : senders_) sender.get();
    return acknowledged_;
  }

 private:
  // A stopping gateway waits only so long for a request, and a loaded machine can hold a sender up for longer.
  void send(const Endpoint& intake, const Request& request, bool keeps_alive) {
    Time open_until;
    for (std::optional<Client> client; !stopping_;) {
      if (!client) {
        open_until = now() + 1s;
        client.emplace(intake);
      }
      const Time began = now();
      client->send(request.bytes());
      const bool is_late = now() > std::exchange(open_until, began + 250ms);
      const Response response = client->read();
      if (response.status == 0 && is_late) {
        client.reset();
        continue;
      }
      if (response.status != 204) stopping_ = true;
      require(response.status == 204, "a request ended with status " + std::to_string(response.status));
      ++acknowledged_;
      if (!keeps_alive || response.header("Connection") == "close") client.reset();
    }
  }

  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> acknowledged_ = 0;
  std::vector<std::future<void>> senders_;
};

class SocketUnit : public testing::Test {
 protected:
  GatewayOptions options(const std::string& more = "") const {
    return {.config = "shards = 3\n" + listeners(intake, admin) + more,
            .sockets = {admin_socket.get(), intake_socket.get()},
            .bare = true,
            .start = false};
  }

  Fd intake_socket = listening_socket(), admin_socket = listening_socket(), wire_socket = listening_socket();
  Endpoint intake{.port = port_of(intake_socket)}, admin{.port = port_of(admin_socket)},
      wire{.port = port_of(wire_socket)};
  Target target;
};

TEST_F(SocketUnit, ARestartUnderLoadFailsNoRequest) {
  Gateway gateway(options());
  gateway.start();
  SteadySenders senders(intake, Submission{.target = target.url()}.request());
  for (int i = 0; i < 2; ++i) {
    senders.await_more();
    gateway.restart();
  }
  senders.await_more();
  const size_t acknowledged = senders.finish();
  gateway.await_count("pending", 0);
  EXPECT_EQ(target.count(), acknowledged);
}

TEST_F(SocketUnit, ConnectionsThatWaitedAreSpreadOverTheShards) {
  std::vector<Client> clients;
  while (clients.size() < 12) clients.emplace_back(intake);
  Gateway gateway(options());
  gateway.start();
  // These digits of an id are its store's number.
  std::map<std::string, int> by_store;
  for (Client& client : clients)
    ++by_store[client.exchange(Submission{.target = target.url()}.request()).id().substr(21, 3)];
  EXPECT_THAT(by_store, testing::ElementsAre(testing::Pair("000", testing::Ge(3)), testing::Pair("001", testing::Ge(3)),
                                             testing::Pair("002", testing::Ge(3))));
}

TEST_F(SocketUnit, AStopServesSendersUntilTheAttemptsEndAndThenThoseWhoHaveJustConnected) {
  Gateway gateway(options(tcp_input(wire.port, "next", "ack = 'hl7'") + http_output("next", target.url())));
  gateway.options.sockets.push_back(wire_socket.get());
  gateway.start();
  target.hold();
  gateway.submit({.target = target.url()});
  target.await(1);
  gateway.signal(SIGTERM);
  ASSERT_TRUE(eventually([&] { return gateway.admin("/readyz").status == 503; }));
  gateway.submit({.target = target.url()});

  Stream busy_wire = Stream::connect(wire);
  busy_wire.send(mllp(hl7_message("1")));
  EXPECT_THAT(read_mllp(busy_wire), testing::HasSubstr("MSA|AA|1"));
  Client silent(intake), busy(intake);
  Stream silent_wire = Stream::connect(wire);
  target.release();
  // The stop has reached a listener once it ends one of that listener's connections.
  ASSERT_TRUE(eventually([&] { return busy.exchange({.path = "/readyz"}).has("Connection"); }));
  EXPECT_FALSE(busy_wire.receive());
  silent_wire.send(mllp(hl7_message("2")));
  EXPECT_EQ(silent.exchange(Submission{.target = target.url()}.request()).status, 204);
  EXPECT_THAT(read_mllp(silent_wire), testing::HasSubstr("MSA|AA|2"));
}

TEST_F(SocketUnit, ASocketThatTheConfigurationDoesNotNameStopsAStartOrAReload) {
  Gateway gateway(options());
  const Fd open_to_all = listening_socket({"0.0.0.0"}), datagrams = bind_socket({}, SOCK_DGRAM);
  const Endpoint loopback{.port = port_of(open_to_all)};
  const auto expect_refusal = [&](const std::string& words) {
    ASSERT_FALSE(gateway.try_start());
    EXPECT_EQ(gateway.wait(), 2);
    EXPECT_TRUE(gateway.logged(words));
  };
  gateway.options.config = listeners(loopback, admin);
  gateway.options.sockets = {open_to_all.get()};
  expect_refusal("the socket unit listens on 0.0.0.0:");
  gateway.options.config = listeners({"0.0.0.0", loopback.port}, admin);
  expect_refusal("is not a loopback address");
  gateway.options.sockets = {datagrams.get()};
  gateway.options.config = options().config;
  expect_refusal("descriptor 3 of LISTEN_FDS is not a listening TCP socket");

  gateway.options.config += tcp_input(wire.port, "next", "") + http_output("next", target.url());
  gateway.options.sockets = {intake_socket.get(), wire_socket.get(), admin_socket.get()};
  gateway.start();
  gateway.write_config(options().config);
  EXPECT_THAT(gateway.admin("/api/reload", "POST").body,
              testing::HasSubstr("the socket unit listens on " + wire.text()));
}

TEST(PassedSockets, ThoseOfAnotherProcessAreIgnored) {
  const Gateway gateway({.environment = {{"LISTEN_PID", "1"}, {"LISTEN_FDS", "2"}}});
  EXPECT_EQ(gateway.exchange({.path = "/readyz"}).status, 200);
}

TEST(DescriptorStore, KeepsTheSocketsOverARestartAndFollowsTheConfiguration) {
  const ReservedPort intake_port, admin_port, wire_port;
  const Endpoint intake{.port = intake_port.number()}, admin{.port = admin_port.number()};
  Target target;
  ServiceManager manager;
  const std::string wire = tcp_input(wire_port.number(), "next", "") + http_output("next", target.url());
  Gateway gateway({.config = "shards = 3\n" + listeners(intake, admin) + wire, .bare = true, .start = false});
  manager.start(gateway);
  EXPECT_EQ(manager.stored(), 5U);

  SteadySenders senders(intake, Submission{.target = target.url()}.request());
  for (const std::string shards : {"shards = 3\n", "shards = 2\n"}) {
    senders.await_more();
    gateway.stop();
    gateway.options.config = shards + listeners(intake, admin) + wire;
    manager.start(gateway);
  }
  senders.await_more();
  senders.finish();
  EXPECT_EQ(manager.stored(), 5U);

  gateway.write_config(listeners(intake, admin));
  gateway.signal(SIGHUP);
  manager.await("READY=1");
  EXPECT_EQ(manager.stored(), 4U);

  gateway.kill();
  gateway.options.config = "shards = 1\n" + listeners({"127.0.0.2", intake.port}, admin);
  manager.start(gateway);
  EXPECT_EQ(manager.stored(), 2U);
  EXPECT_THROW(Stream::connect(intake), std::exception);
}

}  // namespace
}  // namespace safegate::test
