#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "bench/command_line.h"
#include "bench/faulty_gateway.h"

namespace safegate::bench {
namespace {

using Handling = FaultyGateway::Handling;
using testing::HasSubstr;

struct Printed {
  nlohmann::json json() const { return nlohmann::json::parse(out); }
  uint64_t tracker(const char* name) const { return json().at("ledger").at(name); }

  int exit_code;
  std::string out, err;
};

Printed harness(const std::vector<std::string>& arguments) {
  std::vector<const char*> words{"safegate-bench"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  std::ostringstream out, err;
  const int exit_code = run_command_line(static_cast<int>(words.size()), words.data(), out, err);
  return {exit_code, out.str(), err.str()};
}

Printed send_100(const FaultyGateway& gateway, std::vector<std::string> arguments = {}) {
  arguments.insert(arguments.begin(),
                   {"run", "--gateway", gateway.url(), "-n", "100", "-c", "4", "--retry-interval", "20ms", "--json"});
  return harness(arguments);
}

TEST(Run, FindsNothingWrongWithASoundGateway) {
  const Printed run = send_100(FaultyGateway(), {"--callbacks", "--size", "40B:3,100KiB", "--method", "put"});
  EXPECT_EQ(run.exit_code, 0) << run.err;
  for (const char* name : {"sent", "accepted", "delivered", "callbacks"}) EXPECT_EQ(run.tracker(name), 100) << name;
  for (const char* name : {"lost", "duplicated", "altered", "callbacks_lost"}) EXPECT_EQ(run.tracker(name), 0) << name;
  EXPECT_GT(run.json()["latency_ms"]["callback"]["p50"], 0);
}

TEST(Run, ReportsALoss) {
  const FaultyGateway gateway([](Handling& message) { message.copies = message.index == 7 ? 0 : 1; });
  const Printed run = harness({"run", "--gateway", gateway.url(), "-n", "20", "-c", "1", "--settle", "1s"});
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_THAT(run.out, HasSubstr("FAILED: 1 lost"));
  EXPECT_THAT(run.out, HasSubstr("from 0: 7."));
}

TEST(Run, ReportsALostCallback) {
  const FaultyGateway gateway([](Handling& message) { message.calls_back = message.index != 7; });
  const Printed run = send_100(gateway, {"--callbacks", "--settle", "2s"});
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_EQ(run.tracker("lost"), 0);
  EXPECT_EQ(run.tracker("callbacks_lost"), 1);
}

TEST(Run, ReportsADuplicateWithoutFailing) {
  const Printed run = send_100(FaultyGateway([](Handling& message) { message.copies = message.index == 7 ? 3 : 1; }));
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.tracker("delivered"), 100);
  EXPECT_EQ(run.tracker("duplicated"), 2);
}

TEST(Run, ReportsAnAlteredBodyMethodOrPath) {
  const Printed run = send_100(FaultyGateway([](Handling& message) {
    if (message.index == 1) message.body.back() ^= 1;
    if (message.index == 2) message.body.pop_back();
    if (message.index == 3) message.method = "PUT";
    if (message.index == 4) message.url += "&extra";
  }));
  EXPECT_EQ(run.exit_code, 1);
  EXPECT_EQ(run.tracker("altered"), 4);
  EXPECT_EQ(run.tracker("lost"), 0);
}

TEST(Run, ReportsADamagedIdAsAlteredAndLost) {
  const FaultyGateway gateway([](Handling& message) { message.body[10] ^= message.index == 7 ? 1 : 0; });
  const Printed run = send_100(gateway, {"--settle", "2s"});
  EXPECT_EQ(run.tracker("altered"), 1);
  EXPECT_EQ(run.tracker("lost"), 1);
}

TEST(Run, DoesNotCallARefusedMessageLost) {
  const Printed run =
      send_100(FaultyGateway([](Handling& message) { message.answer = message.index < 5 ? 503 : 204; }));
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.tracker("accepted"), 100);
  EXPECT_EQ(run.tracker("unacknowledged"), 5);
  EXPECT_EQ(run.json()["refusals"]["status 503, the test says no"], 5);
}

TEST(Run, GoesOnWhenTheGatewayComesBack) {
  const Printed run = send_100(FaultyGateway([](Handling& message) {
    if (message.index == 50) message.goes_down = 300ms;
  }));
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(run.tracker("accepted"), 100);
  EXPECT_GT(run.tracker("unacknowledged"), 0);
}

TEST(Run, WaitsOutATargetThatIsDownSlowAndFailing) {
  const Printed run =
      send_100(FaultyGateway(), {"--down-for", "500ms", "--delay", "20ms", "--fail", "30%", "--retries", "1000"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.tracker("delivered"), 100);
  EXPECT_GT(run.tracker("failed_attempts"), 10);
}

TEST(Run, DoesNotCallAMessageLostThatUsedUpItsAttempts) {
  const Printed run = send_100(FaultyGateway(), {"--fail", "100%", "--retries", "2"});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.tracker("given_up"), 100);
  EXPECT_EQ(run.tracker("failed_attempts"), 300);
}

TEST(Run, ChargesAStallToEveryMessageThatFellDueInIt) {
  const FaultyGateway gateway([](Handling& message) {
    if (message.index == 0) message.stall = 500ms;
  });
  const Printed run = harness({"run", "--gateway", gateway.url(), "-n", "100", "-c", "1", "--rate", "1000", "--json"});
  // The last of them was due after 100 ms.
  EXPECT_GE(run.json()["latency_ms"]["accept"]["p50"], 400);
}

TEST(Run, NeverSendsAheadOfItsRate) {
  EXPECT_LE(send_100(FaultyGateway(), {"--rate", "500"}).json()["accepted_per_second"], 506);
}

TEST(Run, SpreadsOverDestinationsAndAddsHeaders) {
  std::set<std::string> urls;
  std::string headers;
  {
    const FaultyGateway gateway([&](Handling& message) {
      urls.insert(message.url);
      headers = message.headers;
    });
    EXPECT_EQ(send_100(gateway, {"--destinations", "30", "--token", "t", "-H", "A:1", "-H", "content-type: a/b"})
                  .tracker("delivered"),
              100);
  }
  EXPECT_EQ(urls.size(), 30);
  EXPECT_EQ(http::find_header(headers, "X-SAFE-Token"), "t");
  EXPECT_EQ(http::find_header(headers, "A"), "1");
  EXPECT_THAT(headers, testing::Not(HasSubstr("text/plain")));
}

TEST(Run, MeasuresARouteAndAProxyWithAFixedTarget) {
  const Result<ReservedPort> port = ReservedPort::reserve(any_loopback_port());
  const std::string target = port->address().text();
  const FaultyGateway route([&](Handling& message) { message.url = "http://" + target + "/inbox"; });
  EXPECT_EQ(send_100(route, {"--path", "/in/orders", "--listen", target}).exit_code, 0);
  EXPECT_EQ(send_100(route, {"--path", "/in/orders", "--listen", target, "--target-path", "/x"}).tracker("altered"),
            100);

  const FaultyGateway proxy([&](Handling& message) {
    message.answer = 200;
    message.url = "http://" + target + "/inbox";
  });
  EXPECT_EQ(send_100(proxy, {"--proxy", "--path", "/inbox", "--listen", target}).exit_code, 0);
}

TEST(Run, SaysWhyNothingWasAccepted) {
  const Printed refused = send_100(FaultyGateway([](Handling& message) { message.answer = 401; }));
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr("status 401, the test says no"));
  EXPECT_EQ(refused.json()["ok"], false);

  const Result<ReservedPort> nobody = ReservedPort::reserve(any_loopback_port());
  const Printed absent = harness({"run", "--gateway", "http://" + nobody->address().text(), "-d", "100ms", "-c", "1"});
  EXPECT_EQ(absent.exit_code, 2);
  EXPECT_THAT(absent.err, HasSubstr("accepted nothing"));
}

TEST(CommandLine, NamesTheOptionAtFault) {
  const FaultyGateway gateway;
  const std::vector<std::pair<std::string, std::string>> mistakes = {
      {"--size", "10B"},        {"--fail", "20"},           {"--rate", "fast"},      {"--duration", "0s"},
      {"--header", "no colon"}, {"--header", "A: b\nC: d"}, {"--header", "host: a"}, {"--listen", "9000"},
      {"--advertise", "a:80"},  {"--path", "in/orders"},    {"--method", "HEAD"},    {"--down-after", "1s"}};
  for (const auto& [option, value] : mistakes) {
    const Printed run = harness({"run", "--gateway", gateway.url(), option, value});
    EXPECT_EQ(run.exit_code, 2) << option << ' ' << value;
    EXPECT_THAT(run.err, HasSubstr(option));
  }
  EXPECT_THAT(send_100(gateway, {"--path", "/in/orders"}).err, HasSubstr("--listen"));
}

TEST(Scenario, WebhooksAccountsForEachEndpointOfEachMessage) {
  // This case sends a fixed number of messages, so its counts do not depend on the machine's speed.
  const Printed run =
      harness({"webhooks", "--only", "size", "--scale", "0.03%", "-c", "8", "--json", "--scratch", testing::TempDir()});
  ASSERT_THAT(run.exit_code, testing::AnyOf(0, 3)) << run.out << run.err;
  EXPECT_EQ(run.tracker("accepted"), 3000);
  for (const char* name : {"lost", "altered"}) EXPECT_EQ(run.tracker(name), 0) << name;
  EXPECT_GT(run.json().at("figures").at("size_page_ms"), 0);
}

TEST(CommandLine, SaysWhyAScenarioHasNoGateway) {
  const Printed absent = harness({"outage", "--safegate", "/no/such/safegate", "--scratch", testing::TempDir()});
  EXPECT_EQ(absent.exit_code, 2);
  EXPECT_THAT(absent.err, HasSubstr("cannot start /no/such/safegate: No such file"));

  const Printed ended = harness({"routes", "--safegate", "false", "--scratch", testing::TempDir()});
  EXPECT_EQ(ended.exit_code, 2);
  EXPECT_THAT(ended.err, HasSubstr("false ended with exit code 1"));
}

TEST(CommandLine, SaysWhyThereIsNoProxy) {
  // The scenario stops at nginx, which runs first, so the test needs neither proxy installed.
  for (const char* scenario : {"compare", "speed"}) {
    const Printed absent = harness(
        {scenario, "--nginx", "/no/such/nginx", "--haproxy", "/no/such/haproxy", "--scratch", testing::TempDir()});
    EXPECT_EQ(absent.exit_code, 2);
    EXPECT_THAT(absent.err, HasSubstr("Install nginx, or name it with --nginx"));
  }
}

TEST(CommandLine, SaysWhyThereIsNoBroker) {
  const Printed absent = harness({"cluster", "--scratch-server", "/no/such/script", "--scratch", testing::TempDir()});
  EXPECT_EQ(absent.exit_code, 2);
  EXPECT_THAT(absent.err, HasSubstr("--scratch-server"));
}

TEST(CommandLine, ListsTheRowsOfSpeedForAnUnknownOne) {
  const Printed unknown = harness({"speed", "--only", "1kib,3kib"});
  EXPECT_EQ(unknown.exit_code, 2);
  EXPECT_THAT(unknown.err, HasSubstr("3kib"));
  EXPECT_THAT(unknown.err, HasSubstr("16kib"));
}

}  // namespace
}  // namespace safegate::bench
