// The tcp output and its tracking, against a receiver that the test reads and writes by hand.
#include "e2e/tcp_support.h"

namespace safegate::test {
namespace {

using testing::HasSubstr;

TEST(TcpOutput, AllShardsShareOneConnectionAndKeepTheOrder) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port(), "framing = 'line'"), .shards = 4});
  std::string expected;
  for (int i = 0; i < 30; ++i) {
    gateway.post("/in/in", std::to_string(i) + (i % 2 == 0 ? "" : "\n"));
    expected += std::to_string(i) + "\n";
  }
  gateway.post("/in/in", "end");
  Stream line = receiver.accept();
  EXPECT_EQ(read_until(line, "end\n"), expected);
  gateway.await_count("finished", 31);
  EXPECT_FALSE(receiver.has_connection());
}

TEST(TcpOutput, RefusesWhatItsFramingCannotCarry) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port(), "framing = 'line'\nmax_size = 8")});
  const auto detail_for = [&](const std::string& body) {
    const std::string id = gateway.post("/in/in", body);
    EXPECT_EQ(gateway.await_error(id), "transmission.sending");
    return gateway.property(id, "ErrorDetail");
  };
  EXPECT_THAT(detail_for("a\nb"), HasSubstr("more than one line"));
  EXPECT_THAT(detail_for("123456789"), HasSubstr("max_size"));
  reload_with(gateway, route_to_tcp(receiver.port()));
  EXPECT_THAT(detail_for(hl7_message("1") + "\x1C\r\x0B" + hl7_message("2")), HasSubstr("0x1C"));
  EXPECT_FALSE(receiver.has_connection());
}

TEST(TcpOutput, PassesOnAReplyAndRefusesOneThatIsTooLarge) {
  Receiver receiver;
  Target next;
  Gateway gateway({.config = route_to_tcp(receiver.port(),
                                          "framing = 'length'\nmode = 'out-in'\nmax_size = 100\non_reply = 'next'") +
                             http_output("next", next.url())});
  gateway.post("/in/in", "ping");
  Stream line = receiver.accept();
  EXPECT_EQ(read_until(line, "ping"), std::string("\0\0\0\4", 4));
  line.send(std::string("\0\0\0\4pong", 8));
  EXPECT_EQ(next.first().body, "pong");

  const std::string id = gateway.post("/in/in", "more");
  read_until(line, "more");
  line.send("\x7F\xFF\xFF\xFF");
  EXPECT_EQ(gateway.await_error(id), "transmission.sending");
  EXPECT_THAT(gateway.property(id, "ErrorDetail"), HasSubstr("larger than max_size"));
}

TEST(TcpOutput, WithoutTrackingAnOverdueReplyEndsTheConnection) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(
                       receiver.port(), "framing = 'line'\nmode = 'out-in'\nresponse_timeout = '50ms'\nresends = 0")});
  const std::string id = gateway.post("/in/in");
  Stream line = receiver.accept();
  EXPECT_EQ(gateway.await_error(id), "tracking.retries_exceeded");
  EXPECT_TRUE(comes_to_its_end(line));
}

TEST(TcpOutput, AReceiverThatStopsReadingMeetsTheTimeout) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port(), "framing = 'length'\ntimeout = '1s'\nretry = { max = 0 }") +
                             "[ingress]\nmax_body = '32MiB'"});
  // A small message opens the connection, since framing the large one can use up the timeout under a sanitizer.
  gateway.await_state(gateway.post("/in/in", "small"), "finished");
  const std::string id = gateway.post("/in/in", std::string(16 << 20, 'x'));
  EXPECT_EQ(gateway.await_error(id), "connection.retries_exceeded");
  EXPECT_THAT(gateway.property(id, "ErrorDetail"), HasSubstr("timed out sending"));
}

TEST(TcpOutput, AReceiverThatHangsUpAfterEachReplyGetsThemAll) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port(), "retry = { interval = '10ms' }")});
  for (const char* id : {"1", "2", "3"}) gateway.post("/in/in", hl7_message(id));
  for (const char* id : {"1", "2", "3"}) {
    Stream line = receiver.accept();
    EXPECT_EQ(read_mllp(line), hl7_message(id));
    line.send(mllp(hl7_ack(id)));
  }
  gateway.await_count("finished", 3);
}

TEST(TcpOutput, AMessageMayChooseTheAddressWithinThePolicy) {
  Receiver receiver;
  const ReservedPort nobody;
  Gateway gateway({.config = input_to("'main'") + R"(
      [output.main]
      type = "tcp"
      framing = "line"
      host = "$http:header:x-host"
      port = "$http:header:x-port"
      dynamic_connection_failed = "message_error"
      [targets]
      deny = ["127.0.0.2"])"});
  const auto post = [&](const std::string& host, int port) {
    return gateway.post("/in/in", "hello", {{"X-Host", host}, {"X-Port", std::to_string(port)}});
  };
  const Receiver denied("127.0.0.2");
  EXPECT_EQ(gateway.await_error(post("127.0.0.2", denied.port())), "target.denied");
  EXPECT_EQ(gateway.await_error(post("127.0.0.1", nobody.number())), "transmission.sending");
  EXPECT_EQ(gateway.await_error(post("a b", receiver.port())), "transmission.sending");
  post("127.0.0.1", receiver.port());
  Stream line = receiver.accept();
  EXPECT_EQ(read_until(line, "\n"), "hello");
}

TEST(TcpOutput, FollowsANameThatMoves) {
  const Receiver before("127.0.0.2"), after("127.0.0.3", before.port());
  Gateway gateway({.config = route_to_tcp(before.port(), "framing = 'line'", "lab.test")});
  gateway.dns().set("lab.test", {"127.0.0.2"});
  gateway.post("/in/in");
  const Stream first = before.accept();
  gateway.dns().set("lab.test", {"127.0.0.3"});
  EXPECT_TRUE(eventually([&] { return !gateway.post("/in/in").empty() && after.has_connection(); }));
}

TEST(TcpOutput, AReloadKeepsTheConnectionUnlessTheOutputMoves) {
  Receiver receiver, other;
  Gateway gateway({.config = route_to_tcp(receiver.port())});
  const std::string first = gateway.post("/in/in", hl7_message("1"));
  Stream line = receiver.accept();
  read_mllp(line);
  reload_with(gateway, route_to_tcp(receiver.port(), "resends = 1"));
  line.send(mllp(hl7_ack("1")));
  gateway.await_state(first, "finished");

  gateway.post("/in/in", hl7_message("2"));
  EXPECT_EQ(read_mllp(line), hl7_message("2"));
  reload_with(gateway, route_to_tcp(other.port()));
  gateway.post("/in/in", hl7_message("3"));
  line.send(mllp(hl7_ack("2")));
  EXPECT_TRUE(comes_to_its_end(line));
  Stream moved = other.accept();
  EXPECT_EQ(read_mllp(moved), hl7_message("3"));
  moved.send(mllp(hl7_ack("3")));
  gateway.await_count("finished", 3);
}

TEST(TcpOutput, AMessageThatAwaitsItsReplyAtAStopIsSentAgain) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port()) + "[shutdown]\ngrace = '50ms'"});
  const std::string id = gateway.post("/in/in", hl7_message("1"));
  Stream line = receiver.accept();
  read_mllp(line);
  gateway.restart();
  Stream again = receiver.accept();
  EXPECT_EQ(read_mllp(again), hl7_message("1"));
  again.send(mllp(hl7_ack("1")));
  gateway.await_state(id, "finished");
}

// The first message times out soon, and the second never.
class LateAck : public testing::Test {
 protected:
  std::string post(const std::string& control_id, const std::string& wait) {
    return gateway.post("/in/in", hl7_message(control_id), {{"X-Wait", wait}});
  }

  Receiver receiver;
  Gateway gateway{{.config = route_to_tcp(receiver.port(), "resends = 0\nresponse_timeout = '$http:header:x-wait'")}};
};

TEST_F(LateAck, IsNotCreditedToTheNextMessage) {
  const std::string first = post("1", "300ms"), second = post("2", "1h");
  Stream line = receiver.accept();
  EXPECT_EQ(read_mllp(line), hl7_message("1"));
  EXPECT_EQ(read_mllp(line), hl7_message("2"));
  line.send(mllp(hl7_ack("1")));
  ASSERT_TRUE(eventually([&] { return stray_replies(gateway, "late") == 1; }));
  EXPECT_TRUE(gateway.logged("output main ignored a reply that is late"));
  EXPECT_EQ(gateway.await_error(first), "tracking.retries_exceeded");
  EXPECT_EQ(gateway.state(second), "pending");
  line.send(mllp(hl7_ack("2", "AE")));
  EXPECT_EQ(gateway.await_error(second), "tracking.response.code");
}

TEST_F(LateAck, CannotReachANextMessageWithTheSameId) {
  post("1", "100ms");
  const std::string second = post("1", "1h");
  Stream line = receiver.accept(), fresh = receiver.accept();
  line.send(mllp(hl7_ack("1")));
  EXPECT_EQ(read_mllp(fresh), hl7_message("1"));
  fresh.send(mllp(hl7_ack("1", "AE")));
  EXPECT_EQ(gateway.await_error(second), "tracking.response.code");
}

TEST(Tracking, CountsEachKindOfStrayReply) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port())});
  const std::string id = gateway.post("/in/in", hl7_message("1"));
  Stream line = receiver.accept();
  read_mllp(line);
  line.send(mllp(hl7_ack("9", "AE")) + mllp("nonsense") + mllp(hl7_ack("1")) + mllp(hl7_ack("1")));
  gateway.await_state(id, "finished");
  EXPECT_EQ(gateway.property(id, "rhapsody:MessageControlId"), "1");
  EXPECT_EQ(gateway.property(id, "ResponseCode"), "AA");
  for (const char* reason : {"unsolicited", "unrecognized", "duplicate"}) {
    EXPECT_TRUE(eventually([&] { return stray_replies(gateway, reason) == 1; })) << reason;
  }
}

TEST(Tracking, ReadsAnyDelimitersAndLineEndsAndSendsTheSameBytes) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port())});
  const std::vector<std::map<std::string, std::string>> spellings = {
      {{"\r", "\n"}}, {{"\r", "\r\n"}}, {{"|", "#"}, {"^", "*"}}, {{"MSH", "\xEF\xBB\xBFMSH"}}};
  for (const auto& spelling : spellings) gateway.post("/in/in", filled(hl7_message("1"), spelling));
  Stream line = receiver.accept();
  for (const auto& spelling : spellings) {
    EXPECT_EQ(read_mllp(line), filled(hl7_message("1"), spelling));
    line.send(mllp(filled(hl7_ack(" 1 ", "aa"), spelling)));
  }
  gateway.await_count("finished", 4);
}

TEST(Tracking, AMessageWithoutAnIdIsNotSent) {
  Receiver receiver;
  Gateway gateway({.config = route_to_tcp(receiver.port())});
  for (const std::string& body : {hl7_message(""), std::string("not HL7")}) {
    EXPECT_EQ(gateway.await_error(gateway.post("/in/in", body)), "tracking.message.unrecognized");
  }
  EXPECT_FALSE(receiver.has_connection());
}

TEST(Tracking, ResendsOnOneConnectionAndThenDoesAsFailActionSays) {
  for (const std::string action : {"error_and_close", "close", "stop"}) {
    Receiver receiver;
    Gateway gateway({.config = route_to_tcp(receiver.port()) + "[shutdown]\ngrace = '0s'\n" +
                               "[tracking.hl7]\nresponse_timeout = '300ms'\nresends = 1\nfail_action = '" + action +
                               "'"});
    const std::string id = gateway.post("/in/in", hl7_message("1"));
    Stream line = receiver.accept();
    EXPECT_TRUE(comes_to_its_end(line));
    EXPECT_EQ(line.buffer, mllp(hl7_message("1")) + mllp(hl7_message("1")));
    if (action == "error_and_close") {
      EXPECT_EQ(gateway.await_error(id), "tracking.retries_exceeded");
    } else if (action == "close") {
      EXPECT_TRUE(eventually([&] { return receiver.has_connection(); }));
    } else {
      EXPECT_TRUE(eventually([&] { return component_state(gateway, "main") == "stopped"; }));
      EXPECT_EQ(gateway.state(id), "pending");
    }
  }
}

TEST(Tracking, BidirectionalRepliesComeInAnyOrderAndAnIdIsAwaitedOnce) {
  Receiver receiver;
  Gateway gateway(
      {.config = route_to_tcp(receiver.port(), "framing = 'line'\nmode = 'bidirectional'\ntracking = 'text'") +
                 R"([tracking.text]
                                format = "regex"
                                id = 'order (\d+)'
                                reply_id = '^\d+'
                                code = ' (\w+)$'
                                codes = [{ code = "ok", action = "success" }])"});
  const std::string first = gateway.post("/in/in", "order 1");
  Stream line = receiver.accept();
  read_until(line, "order 1\n");
  const std::string second = gateway.post("/in/in", "order 2");
  read_until(line, "order 2\n");
  EXPECT_EQ(gateway.await_error(gateway.post("/in/in", "order 1")), "tracking.message.duplicate");
  line.send("2 ok\r\n");
  gateway.await_state(second, "finished");
  EXPECT_EQ(gateway.state(first), "pending");
  line.send("1 not_ok\n");
  EXPECT_EQ(gateway.await_error(first), "tracking.response.code");
}

}  // namespace
}  // namespace safegate::test
