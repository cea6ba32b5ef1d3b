#include "app/alerts/evaluator.h"
#include "app/loading.h"

namespace safegate::app {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class Evaluator : public testing::Test {
 protected:
  // The news of a look after that much more time, each as "name component level state".
  std::vector<std::string> after(Duration time) {
    seen.time += time;
    std::vector<std::string> news;
    for (const admin::Alert& alert : evaluator.update(settings, seen)) {
      news.push_back(fmt::format("{} {} {} {}", alert.name(), alert.component, alert.level_name(), alert.state_name()));
    }
    return news;
  }

  AlertSettings settings;
  AlertEvaluator evaluator;
  GatewaySnapshot seen{.time = WallTime(1000h), .limit_bytes = 1000};
  store::ComponentAlertStats& main = seen.components[{"main"}];
};

TEST_F(Evaluator, AFailedQueueWarnsThenAlarmsThenClearsOnceEach) {
  const WallTime began = *(main.oldest_failed = seen.time);
  EXPECT_THAT(after(10min - 1s), IsEmpty());
  EXPECT_THAT(after(1s), ElementsAre("failed_queue main warning raised"));
  EXPECT_THAT(after(49min), IsEmpty());
  EXPECT_THAT(evaluator.raised().at(0).text, HasSubstr("main has not been empty for 59m"));
  EXPECT_THAT(after(1min), ElementsAre("failed_queue main alarm raised"));
  EXPECT_THAT(after(24h), IsEmpty());
  EXPECT_EQ(evaluator.raised().at(0).since, began);
  main.oldest_failed.reset();
  EXPECT_THAT(after(1s), ElementsAre("failed_queue main alarm cleared"));
  EXPECT_THAT(after(1h), IsEmpty());
  EXPECT_THAT(evaluator.raised(), IsEmpty());
}

TEST_F(Evaluator, AFailedQueueThatMovesButNeverEmptiesCounts) {
  const auto stay_busy = [&](int minutes) {
    size_t news = 0;
    while (minutes-- > 0) {
      main.oldest_failed = seen.time;
      news += after(1min).size();
    }
    return news;
  };
  EXPECT_EQ(stay_busy(9), 0U);
  main.oldest_failed.reset();
  EXPECT_THAT(after(1s), IsEmpty());
  EXPECT_EQ(stay_busy(9), 0U);
  EXPECT_EQ(stay_busy(1), 1U);
}

TEST_F(Evaluator, AnOutputHasItsOwnThresholds) {
  settings.overrides["main"].backlog = {.alarm = 1min};
  settings.overrides["quiet"].backlog = {};
  for (const char* name : {"main", "other", "quiet"}) seen.components[{name}].waiting_since = seen.time;
  EXPECT_THAT(after(1min), ElementsAre("backlog main alarm raised"));
  EXPECT_THAT(after(14min), ElementsAre("backlog other warning raised"));
  settings.overrides["main"].backlog = {};
  EXPECT_THAT(after(1s), ElementsAre("backlog main alarm cleared"));
}

TEST_F(Evaluator, ErrorsRaiseOneAlertUntilNoneIsNew) {
  settings.usual.error_queue = {5, 100};
  const auto with_errors = [&](uint64_t count) {
    main = {.new_errors = count, .first_new_error = seen.time, .last_cause = Cause::retries_exceeded};
    return after(1s);
  };
  EXPECT_THAT(with_errors(4), IsEmpty());
  EXPECT_THAT(with_errors(5), ElementsAre("error_queue main warning raised"));
  EXPECT_THAT(evaluator.raised().at(0).text, HasSubstr("5 messages from main in the last 10m"));
  EXPECT_THAT(evaluator.raised().at(0).text, HasSubstr("connection.retries_exceeded"));
  EXPECT_THAT(with_errors(100), ElementsAre("error_queue main alarm raised"));
  for (const uint64_t count : {99, 100, 4, 5, 1}) EXPECT_THAT(with_errors(count), IsEmpty()) << count;
  EXPECT_THAT(with_errors(0), ElementsAre("error_queue main alarm cleared"));
}

TEST_F(Evaluator, StorageThatHoversAboutItsThresholdIsOneAlert) {
  const auto at_percent = [&](uint64_t percent) {
    seen.stored_bytes = percent * 10;
    return after(1s);
  };
  EXPECT_THAT(at_percent(79), IsEmpty());
  EXPECT_THAT(at_percent(80), ElementsAre("storage  warning raised"));
  for (const uint64_t percent : {79, 81, 75, 94}) EXPECT_THAT(at_percent(percent), IsEmpty()) << percent;
  seen.storage_full = true;
  EXPECT_THAT(at_percent(90), ElementsAre("storage  alarm raised"));
  seen.storage_full = false;
  EXPECT_THAT(at_percent(74), ElementsAre("storage  alarm cleared"));
}

TEST_F(Evaluator, AnOutputThatAnAlertStoppedRaisesNothing) {
  seen.stopped = {"main", "pager"};
  seen.components[{"pager"}].alert_waits = true;
  EXPECT_THAT(after(1s), ElementsAre("stopped main warning raised"));
  // The news of its own stop now waits there, which must not clear it.
  main.alert_waits = true;
  EXPECT_THAT(after(1s), IsEmpty());
  seen.components[{"pager"}].waiting_since = seen.time;
  EXPECT_THAT(after(1s), ElementsAre("stopped pager warning raised"));
}

TEST_F(Evaluator, GoesOnAfterARestart) {
  seen.stopped = {"a", "b"};
  EXPECT_EQ(after(1s).size(), 2U);
  evaluator = AlertEvaluator(evaluator.raised());
  seen.stopped = {"a"};
  EXPECT_THAT(after(59min), ElementsAre("stopped b warning cleared"));
  EXPECT_THAT(after(1min), ElementsAre("stopped a alarm raised"));
}

TEST(AlertSettings, AreInheritedKeyByKey) {
  const Reading read = load_text(R"(
    [alerts]
    to = "alerts"
    failed_queue = { warning = "5m" }
    storage = { warning = "70 %", alarm = false }
    error_queue = { alarm = 10, window = "1m" }
    [output.alerts]
    type = "sink"
    alerts.failed_queue = { alarm = "6m" }
    alerts.backlog = false
    [output.forward]
    alerts = false)");
  ASSERT_THAT(read.errors, IsEmpty());
  EXPECT_THAT(read.warnings, IsEmpty());
  const AlertSettings& settings = read.configuration->alerts;
  EXPECT_EQ(settings.of("callback").failed_queue.alarm, 60min);
  EXPECT_EQ(settings.of("alerts").failed_queue.warning, 5min);
  EXPECT_EQ(settings.of("alerts").failed_queue.alarm, 6min);
  EXPECT_EQ(settings.of("alerts").error_window, 1min);
  EXPECT_FALSE(settings.of("alerts").backlog.warning);
  EXPECT_EQ(errors_worth_counting(settings.of("forward")), 0U);
  EXPECT_EQ(settings.storage.warning, 70U);
  EXPECT_FALSE(settings.storage.alarm);
}

TEST(AlertSettings, MistakesSayWhatWouldBeRight) {
  const Reading read = load_text(R"(
    [alerts]
    to = "pagr"
    backlog = { warning = "2h", alarm = "1h" }
    storage = { warning = "80GB" }
    stopped = "5m"
    [output.pager]
    type = "sink"
    failed_queue = { warning = "1m" })");
  EXPECT_THAT(read.errors, ElementsAre(HasSubstr("\"pager\""), HasSubstr("swap them"), HasSubstr("percentage"),
                                       HasSubstr("{ warning = "), HasSubstr("alerts.failed_queue")));
}

}  // namespace
}  // namespace safegate::app
