// These tests step the gateway's wall clock from tick to tick. A later tick's message shows that no other came before.
#include <set>

#include "e2e/cli_support.h"
#include "e2e/routing_support.h"
#include "support/fault_injector.h"

namespace safegate::test {
namespace {

struct Schedules : testing::Test {
  using Ticks = std::vector<std::string>;

  Schedules() { set_clock("00:30"); }

  // The output is ordered, so that the target sees the messages in the order in which they were made.
  std::string schedule(const std::string& more = "", const std::string& cron = "@hourly") const {
    return "[input.tick]\ntype = 'schedule'\ncron = '" + cron +
           "'\nbody = '${schedule:local_time} ${schedule:missed}'\nto = 'job'\n" + more + "\n" +
           http_output("job", target.url(), "ordered = true");
  }
  void start(const std::string& config) {
    gateway.options.config = config;
    gateway.start();
    // A new leader stores the schedules' positions a moment after it is chosen, or at a reload.
    if (in_cluster_mode()) gateway.api("/api/reload", "POST");
  }
  void set_clock(const std::string& time, const std::string& day = "2030-01-01") const {
    faults.set_wall_clock(day + "T" + time + ":00Z");
  }
  // A reload makes the ticks that are due before it returns.
  void let_gateway_see(const std::string& time, const std::string& day = "2030-01-01") const {
    set_clock(time, day);
    gateway.api("/api/reload", "POST");
  }
  // Waits for all that is stored, and returns each message's local time of day, with a mark if the tick was missed.
  Ticks ticks(size_t at_least) const {
    target.await(at_least);
    gateway.await_count("pending", 0);
    Ticks all;
    std::set<std::string> ids;
    for (const Request& request : target.requests()) {
      if (!ids.insert(request.id()).second) continue;
      all.push_back(request.body.substr(11, 5) + (request.body.ends_with("true") ? " missed" : ""));
    }
    return all;
  }
  // Goes through a stop from 00:30 to 03:30 with each value of `missed`, and then through the tick of 04:00.
  void expect_missed_to_hold(const std::function<void()>& stop_until_0330) {
    const std::map<std::string, Ticks> wanted = {
        {"", {"03:00 missed", "04:00"}},
        {"missed = 'all'", {"01:00 missed", "02:00 missed", "03:00 missed", "04:00"}},
        {"missed = 'Skip'", {"04:00"}}};
    Ticks all;
    for (const auto& [setting, added] : wanted) {
      gateway.options.data = gateway.folder().path("data-" + std::to_string(all.size()));
      set_clock("00:30");
      start(schedule(setting));
      stop_until_0330();
      set_clock("04:00");
      all.insert(all.end(), added.begin(), added.end());
      EXPECT_TRUE(eventually([&] { return ticks(all.size()) == all; })) << testing::PrintToString(ticks(0));
      gateway.stop();
    }
  }

  Target target;
  const FaultInjector faults;
  Gateway gateway{{.environment = faults.environment(), .start = false}};
};

TEST_F(Schedules, ATickMakesAMessageWithItsTimeAndFlow) {
  start(schedule("timezone = 'asia/kolkata'\nflow = 'reports'", "0 7 * * *"));
  EXPECT_EQ(gateway.api("/api/components/tick").at("schedule"), (Json{{"cron", "0 7 * * *"},
                                                                      {"timezone", "Asia/Kolkata"},
                                                                      {"missed", "last"},
                                                                      {"next_tick_at", "2030-01-01T01:30:00.000Z"}}));
  EXPECT_TRUE(gateway.api("/api/components/job").at("schedule").is_null());
  set_clock("01:30");
  const Request request = target.first();
  EXPECT_EQ(request.body, "2030-01-01T07:00:00+05:30 false");
  EXPECT_EQ(request.header("Content-Type"), "text/plain; charset=utf-8");
  const std::string id = request.id();
  EXPECT_EQ(gateway.property(id, "schedule:time"), "2030-01-01T01:30:00Z");
  EXPECT_EQ(gateway.api("/api/messages/" + id).at("flow"), "reports");
  EXPECT_EQ(component_count(gateway, "tick", "received"), 1);
  EXPECT_EQ(gateway.exchange({.method = "POST", .path = "/in/tick"}).status, 404);
}

TEST_F(Schedules, ReloadsThatChangeTheExpressionLoseAndRepeatNoSecond) {
  start(schedule("", "* * * * * *"));
  for (int i = 0; target.count() < 3; ++i) reload_with(gateway, schedule("", i % 2 ? "* * * * * *" : "*/1 * * * * *"));
  const std::vector<std::string> bodies = bodies_at(target);
  for (size_t i = 1; i < bodies.size(); ++i) {
    EXPECT_EQ(std::stoi(bodies[i].substr(17)), (std::stoi(bodies[i - 1].substr(17)) + 1) % 60);
  }
}

TEST_F(Schedules, MissedHoldsAfterAKill) {
  expect_missed_to_hold([&] {
    gateway.kill();
    set_clock("03:30");
    gateway.start();
  });
}

TEST_F(Schedules, MissedHoldsAfterTheInputWasStopped) {
  expect_missed_to_hold([&] {
    const size_t before = target.count();
    EXPECT_TRUE(gateway.api("/api/components/tick/stop", "POST").at("schedule").at("next_tick_at").is_null());
    let_gateway_see("03:30");
    EXPECT_EQ(component_count(gateway, "tick", "received"), 0);
    EXPECT_EQ(target.count(), before);
    gateway.api("/api/components/tick/start", "POST");
  });
}

TEST_F(Schedules, MissedHoldsAfterTheClockJumpsAhead) {
  expect_missed_to_hold([&] { let_gateway_see("03:30"); });
}

TEST_F(Schedules, AllIsBoundedAndInOrderAtAnOutputThatIsNotOrdered) {
  faults->skip_syncs = true;
  target.behave(in_turn({answer(503), answer(200)}));
  start(filled(schedule("missed = 'all'"), {{"ordered = true", "retry.interval = '50ms'"}}));
  let_gateway_see("00:30", "2031-01-01");
  EXPECT_EQ(component_count(gateway, "tick", "received"), 1000);
  target.await(1001);
  const std::vector<std::string> bodies = bodies_at(target);
  EXPECT_TRUE(std::ranges::is_sorted(bodies));
  EXPECT_EQ(bodies.front(), "2030-11-20T09:00:00+00:00 true");
  EXPECT_EQ(bodies.back(), "2031-01-01T00:00:00+00:00 true");
  EXPECT_TRUE(gateway.logged("from 2030-01-01T01:00:00+00:00 to 2030-11-20T08:00:00+00:00 make no message"));
}

TEST_F(Schedules, AKillAtAnyDiskCallLosesAndRepeatsNoTick) {
  constexpr int kRounds = 16;
  start(schedule("missed = 'all'"));
  gateway.kill();
  for (int calls = 1; calls <= kRounds; ++calls) {
    faults.step_wall_clock(kRounds * 1h);
    faults->calls_until_kill = calls;
    gateway.launch();
    gateway.wait();
  }
  gateway.start();
  gateway.api("/api/reload", "POST");
  EXPECT_EQ(component_count(gateway, "tick", "received"), kRounds * kRounds);
  EXPECT_THAT(ticks(0), testing::SizeIs(kRounds * kRounds));
  const std::vector<std::string> bodies = bodies_at(target);
  EXPECT_THAT(std::set(bodies.begin(), bodies.end()), testing::SizeIs(kRounds * kRounds));
}

TEST_F(Schedules, ATickWaitsForRoomOnTheDisk) {
  start(schedule("missed = 'all'"));
  faults->write_error = ENOSPC;
  let_gateway_see("01:00");
  let_gateway_see("02:30");
  EXPECT_EQ(component_count(gateway, "tick", "received"), 0);
  faults->write_error = 0;
  EXPECT_EQ(ticks(2), (Ticks{"01:00 missed", "02:00 missed"}));
  gateway.crash_and_restart();
  set_clock("03:00");
  EXPECT_EQ(ticks(3), (Ticks{"01:00 missed", "02:00 missed", "03:00"}));
}

TEST_F(Schedules, AClockThatGoesBackRepeatsNoTick) {
  start(schedule("missed = 'all'"));
  for (const char* time : {"01:00", "00:30", "01:00"}) let_gateway_see(time);
  set_clock("00:30");
  gateway.crash_and_restart();
  let_gateway_see("01:00");
  // A machine may start with its clock years behind.
  let_gateway_see("00:30", "2001-01-01");
  let_gateway_see("02:30");
  EXPECT_EQ(ticks(2), (Ticks{"01:00", "02:00 missed"}));
}

TEST_F(Schedules, AClockThatWasFarAheadDoesNotSilenceASchedule) {
  start(schedule());
  let_gateway_see("07:30", "2035-01-01");
  let_gateway_see("00:40");
  set_clock("01:00");
  EXPECT_EQ(ticks(2), (Ticks{"07:00 missed", "01:00"}));
}

TEST_F(Schedules, ANewOrChangedScheduleDoesNotCatchUp) {
  const std::string without = http_output("job", target.url());
  start(schedule("missed = 'all'"));
  reload_with(gateway, without);
  set_clock("02:30");
  reload_with(gateway, schedule("missed = 'all'"));
  let_gateway_see("03:00");
  reload_with(gateway, schedule("missed = 'all'", "0,10 * * * *"));
  let_gateway_see("03:10");
  gateway.stop();
  set_clock("05:30");
  start(schedule("missed = 'all'"));
  let_gateway_see("06:00");
  gateway.stop();
  start(without);
  gateway.kill();
  set_clock("08:30");
  start(schedule("missed = 'all'"));
  let_gateway_see("09:00");
  EXPECT_EQ(ticks(4), (Ticks{"03:00", "03:10", "06:00", "09:00"}));
}

TEST_F(Schedules, ThePositionSurvivesMoreShardsABackupAndARebuild) {
  gateway.options.shards = 1;
  start(schedule("missed = 'all'"));
  let_gateway_see("01:00");
  gateway.stop();
  set_clock("02:30");
  gateway.options.shards = 3;
  gateway.start();
  EXPECT_EQ(ticks(2), (Ticks{"01:00", "02:00 missed"}));
  const std::string backup = gateway.folder().path("backup");
  api::output_of(gateway, {"backup", backup});
  gateway.stop();

  gateway.options.data = backup;
  api::output_of(gateway, {"verify"});
  set_clock("03:30");
  gateway.start();
  target.await(3);
  gateway.stop();
  std::filesystem::remove(gateway.data("store-0/index.mdb"));
  set_clock("04:30");
  gateway.start();
  EXPECT_EQ(ticks(4), (Ticks{"01:00", "02:00 missed", "03:00 missed", "04:00 missed"}));
}

TEST_F(Schedules, BothChangesOfDaylightTimeMakeOneMessage) {
  set_clock("00:00", "2030-03-31");
  start(schedule("timezone = 'Europe/Berlin'\nmissed = 'all'", "30 2 27,31 mar,oct *"));
  for (const char* time : {"01:00", "01:30"}) let_gateway_see(time, "2030-03-31");
  for (const char* time : {"00:30", "01:30"}) let_gateway_see(time, "2030-10-27");
  ticks(2);
  EXPECT_EQ(bodies_at(target), (Ticks{"2030-03-31T03:00:00+02:00 false", "2030-10-27T02:30:00+02:00 false"}));
}

TEST_F(Schedules, CheckPrintsTheNextTicksOrTheMistakes) {
  const auto check = [&](const std::string& config) {
    gateway.write_config(config);
    return run_safegate({"check", "--config", gateway.config_file()}, faults.environment());
  };
  EXPECT_THAT(check(schedule("timezone = 'Europe/Berlin'", "0 9 1 */3 *")),
              api::ExitsWith(0,
                             "input.tick: the next ticks of \"0 9 1 */3 *\" in Europe/Berlin are\n"
                             "  Tue 2030-01-01 09:00:00 +01:00\n  Mon 2030-04-01 09:00:00 +02:00\n"
                             "  Mon 2030-07-01 09:00:00 +02:00\n"));
  const ProcessResult refused =
      check(filled(schedule("timezone = 'Berlin'\nmissed = 'some'\ncontent_type = \"a/b\\r\\nX: y\"", "0 0 30 feb *"),
                   {{"schedule:missed", "id"}}));
  for (const char* words : {"cron: it would never fire", R"(such as "Europe/Berlin")", "input.tick.missed",
                            "content_type: expected a media type", "body: a schedule's body can hold only"}) {
    EXPECT_THAT(refused, api::ExitsWith(2, words));
  }
}

}  // namespace
}  // namespace safegate::test
