#include "config/cron.h"

#include <gmock/gmock.h>

#include <random>
#include <set>

#include "config/time_zone.h"

namespace safegate::config {
namespace {

using namespace std::chrono_literals;
using TickTexts = std::vector<std::string>;

Cron::Time cron_time(const std::string& text) {
  Cron::Time time;
  EXPECT_TRUE(cctz::parse("%Y-%m-%d %H:%M%Ez", text, cctz::utc_time_zone(), &time)) << text;
  return time;
}

TickTexts ticks_of(std::string_view expression, size_t count, const char* format = "%Y-%m-%d",
                   const std::string& after = "2030-01-01 00:00+00:00", std::string_view zone_name = "UTC") {
  const Result<Cron> cron = Cron::parse(expression);
  if (!cron) return {cron.error().message};
  const cctz::time_zone zone = *find_time_zone(zone_name);
  TickTexts ticks;
  for (Cron::Time time = cron_time(after); ticks.size() < count;) {
    time = cron->next_after(time, zone);
    ticks.push_back(cctz::format(format, time, zone));
  }
  return ticks;
}

TEST(Cron, TakesListsRangesStepsAndSeconds) {
  EXPECT_EQ(ticks_of("*/20 * * * * *", 3, "%T"), (TickTexts{"00:00:20", "00:00:40", "00:01:00"}));
  EXPECT_EQ(ticks_of(" 5,10-30/20\t09 * * *\r\n", 4, "%d %T"),
            (TickTexts{"01 09:05:00", "01 09:10:00", "01 09:30:00", "02 09:05:00"}));
  EXPECT_EQ(ticks_of("50/5 * * * *", 3, "%R"), (TickTexts{"00:50", "00:55", "01:50"}));
  EXPECT_EQ(ticks_of("0 0 31 * *", 2), (TickTexts{"2030-01-31", "2030-03-31"}));
  EXPECT_EQ(ticks_of("0 0 29 2 *", 1, "%Y-%m-%d", "2096-03-01 00:00+00:00"), TickTexts{"2104-02-29"});
}

TEST(Cron, TakesNamesInAnyCaseAndBothSundays) {
  EXPECT_EQ(ticks_of("0 0 1 FEB,october-Nov *", 3), (TickTexts{"2030-02-01", "2030-10-01", "2030-11-01"}));
  for (const char* weekend : {"0 0 * * Sat-SUN", "0 0 * * 6-7", "0 0 * * 0,6", "0 0 * * saturday,7"}) {
    EXPECT_EQ(ticks_of(weekend, 3, "%a %d"), (TickTexts{"Sat 05", "Sun 06", "Sat 12"})) << weekend;
  }
  EXPECT_EQ(ticks_of("0 0 * * 1/2", 4, "%a"), (TickTexts{"Wed", "Fri", "Mon", "Wed"}));
}

TEST(Cron, TakesEitherDayOnlyIfBothAreRestricted) {
  EXPECT_EQ(ticks_of("0 0 13 * fri", 4, "%a %d"), (TickTexts{"Fri 04", "Fri 11", "Sun 13", "Fri 18"}));
  EXPECT_EQ(ticks_of("0 0 */2 * fri", 2, "%a %d"), (TickTexts{"Fri 11", "Fri 25"}));
  EXPECT_EQ(ticks_of("0 0 30 feb mon", 1), TickTexts{"2030-02-04"});
}

TEST(Cron, TakesShorthands) {
  const std::map<std::string, std::string> firsts = {{"@hourly", "2030-01-01 01:00"},   {"@Daily", "2030-01-02 00:00"},
                                                     {"@midnight", "2030-01-02 00:00"}, {"@weekly", "2030-01-06 00:00"},
                                                     {"@monthly", "2030-02-01 00:00"},  {"@yearly", "2031-01-01 00:00"},
                                                     {"@annually", "2031-01-01 00:00"}};
  for (const auto& [name, first] : firsts) EXPECT_EQ(ticks_of(name, 1, "%Y-%m-%d %R"), TickTexts{first}) << name;
}

TEST(Cron, NamesEachMistake) {
  const std::map<std::string, std::string> mistakes = {{"", "there are 0"},
                                                       {"* * * *", "there are 4"},
                                                       {"0 0 0 1 1 * 2030", "there are 7"},
                                                       {"@reboot", "after @"},
                                                       {"@daily 5", "after @"},
                                                       {"60 * * * * *", R"(the second cannot be "60")"},
                                                       {"* 24 * * *", "a number from 0 to 23"},
                                                       {"* * 0 * *", R"(day of the month cannot be "0")"},
                                                       {"* * L * *", R"(cannot be "L")"},
                                                       {"* * ? * mon", R"(cannot be "?")"},
                                                       {"* * * mon *", "a name such as feb"},
                                                       {"* * * * 8", "from 0 to 7"},
                                                       {"* * * * mon#2", R"(cannot be "mon#2")"},
                                                       {"1, * * * *", "a value on each side"},
                                                       {"30 6 * * mon, fri", "no space"},
                                                       {"-1 * * * *", R"(cannot be "")"},
                                                       {"99999999999 * * * *", "cannot be"},
                                                       {"*/0 * * * *", "from 1 to 60"},
                                                       {"*/90 * * * *", "from 1 to 60"},
                                                       {"* 22-2 * * *", "runs backwards"},
                                                       {"0 0 30 2 *", "never fire"},
                                                       {"0 0 31 apr,jun */2", "never fire"}};
  for (const auto& [text, words] : mistakes) EXPECT_THAT(ticks_of(text, 1).front(), testing::HasSubstr(words)) << text;
}

TEST(Cron, FiresOnceForATimeThatIsSkippedOrRepeated) {
  const auto in_berlin = [](const char* text, const char* after) {
    return ticks_of(text, 3, "%d %R%Ez", after, "Europe/Berlin");
  };
  EXPECT_EQ(in_berlin("15,45 2 * * *", "2024-03-31 00:00+01:00"),
            (TickTexts{"31 03:00+02:00", "01 02:15+02:00", "01 02:45+02:00"}));
  EXPECT_EQ(in_berlin("15,45 2 * * *", "2024-10-27 00:00+02:00"),
            (TickTexts{"27 02:15+02:00", "27 02:45+02:00", "28 02:15+01:00"}));
  EXPECT_EQ(in_berlin("30 * * * *", "2024-03-31 01:00+01:00"),
            (TickTexts{"31 01:30+01:00", "31 03:30+02:00", "31 04:30+02:00"}));
  EXPECT_EQ(in_berlin("30 * * * *", "2024-10-27 02:00+02:00"),
            (TickTexts{"27 02:30+02:00", "27 02:30+01:00", "27 03:30+01:00"}));
}

// Returns the ticks in (from, until] by looking at the zone's clocks in each minute.
std::vector<Cron::Time> ticks_by_watching(const std::set<int>& minutes, const std::set<int>& hours, Cron::Time from,
                                          Cron::Time until, const cctz::time_zone& zone) {
  const auto matches = [&](cctz::civil_minute local) {
    return minutes.contains(local.minute()) && hours.contains(local.hour());
  };
  std::vector<Cron::Time> ticks;
  cctz::civil_minute latest(cctz::convert(from, zone));
  for (Cron::Time time = from + 1min; time <= until; time += 1min) {
    const cctz::civil_minute local(cctz::convert(time, zone));
    bool passes_one = false;
    while (latest < local) passes_one |= matches(++latest);
    if (hours.size() == 24 ? matches(local) : passes_one) ticks.push_back(time);
  }
  return ticks;
}

TEST(Cron, AgreesWithWatchingTheClocksFromAnySecond) {
  // The clocks change by an hour, by half an hour, at midnight, by two hours and by a whole day.
  const std::pair<const char*, const char*> changes[] = {
      {"America/New_York", "2024-03-10"},    {"America/New_York", "2024-11-03"},  {"Australia/Lord_Howe", "2024-04-06"},
      {"Australia/Lord_Howe", "2024-10-05"}, {"America/Sao_Paulo", "2018-02-18"}, {"America/Sao_Paulo", "2018-11-04"},
      {"Antarctica/Troll", "2024-10-27"},    {"Pacific/Apia", "2011-12-30"},      {"Europe/Berlin", "2050-10-30"}};
  for (unsigned seed = 0; seed < 180; ++seed) {
    std::mt19937 random(seed);
    const auto choose = [&](std::set<int>& values, unsigned limit, unsigned count) {
      std::string list;
      while (values.size() < count) {
        const auto [value, is_new] = values.insert(static_cast<int>(random() % limit));
        if (is_new) list += (list.empty() ? "" : ",") + std::to_string(*value);
      }
      return list + " ";
    };
    std::set<int> minutes, hours;
    std::string text = choose(minutes, 60, 1 + random() % 4);
    text += choose(hours, 24, random() % 3 == 0 ? 24 : 1 + random() % 23) + "* * *";
    const auto& [zone_name, day] = changes[seed % std::size(changes)];
    SCOPED_TRACE(text + " in " + zone_name + " on " + day);
    const Cron cron = *Cron::parse(text);
    const cctz::time_zone zone = *find_time_zone(zone_name);
    const Cron::Time from = cron_time(std::string(day) + " 00:00+00:00") - 12h;
    const std::vector<Cron::Time> ticks = ticks_by_watching(minutes, hours, from, from + 60h, zone);

    for (Cron::Time time = from; time < ticks.back(); time += std::chrono::seconds(1 + random() % 900)) {
      ASSERT_EQ(cron.next_after(time, zone), *std::ranges::upper_bound(ticks, time));
    }
    for (size_t i = 1; i < ticks.size(); ++i) ASSERT_EQ(cron.next_after(ticks[i - 1], zone), ticks[i]);
    const size_t kept = random() % (ticks.size() + 1);
    ASSERT_EQ(cron.skip_all_but(kept, from, from + 60h, zone),
              kept == ticks.size() ? from : ticks[ticks.size() - kept - 1]);
  }
}

TEST(TimeZone, IsFoundInAnyCaseAndOnlyByName) {
  EXPECT_EQ(find_time_zone(" america/new_york ")->name(), "America/New_York");
  EXPECT_EQ(find_time_zone("utc")->name(), "UTC");
  EXPECT_THAT(find_time_zone("Tokyo").error().message, testing::HasSubstr(R"(such as "Asia/Tokyo")"));
  for (const char* name : {"", "Europe", "Mars/Base", "/usr/share/zoneinfo/UTC", "../zoneinfo/UTC", "zone.tab"}) {
    EXPECT_FALSE(find_time_zone(name)) << name;
  }
}

}  // namespace
}  // namespace safegate::config
