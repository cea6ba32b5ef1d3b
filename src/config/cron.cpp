#include "config/cron.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <span>
#include <sstream>
#include <vector>

#include "base/text.h"

namespace safegate::config {
namespace {

constexpr std::string_view kMonthNames[] = {"january", "february", "march",     "april",   "may",      "june",
                                            "july",    "august",   "september", "october", "november", "december"};
constexpr std::string_view kWeekdayNames[] = {"sunday",   "monday", "tuesday", "wednesday",
                                              "thursday", "friday", "saturday"};
constexpr std::pair<std::string_view, std::string_view> kCronShorthands[] = {
    {"@hourly", "0 * * * *"},  {"@daily", "0 0 * * *"},  {"@midnight", "0 0 * * *"}, {"@weekly", "0 0 * * 0"},
    {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"}, {"@annually", "0 0 1 1 *"}};
constexpr unsigned kSecondSunday = 7;

struct CronField {
  std::string_view name;
  unsigned first = 0;
  unsigned last = 0;
  std::span<const std::string_view> value_names;
  // The field takes kSecondSunday too.
  bool is_weekday = false;
};

constexpr CronField kCronFields[] = {{"second", 0, 59},
                                     {"minute", 0, 59},
                                     {"hour", 0, 23},
                                     {"day of the month", 1, 31},
                                     {"month", 1, 12, kMonthNames},
                                     {"day of the week", 0, 6, kWeekdayNames, true}};

std::optional<unsigned> cron_number(std::string_view text, unsigned minimum, unsigned maximum) {
  unsigned number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < minimum || number > maximum) return {};
  return number;
}

Result<unsigned> cron_value(std::string_view text, const CronField& field) {
  for (unsigned i = 0; i < field.value_names.size(); ++i) {
    const std::string_view name = field.value_names[i];
    if (equal_ignoring_case(text, name) || equal_ignoring_case(text, name.substr(0, 3))) return field.first + i;
  }
  const unsigned last = field.is_weekday ? kSecondSunday : field.last;
  if (const std::optional<unsigned> number = cron_number(text, field.first, last)) return *number;
  const std::string or_name =
      field.value_names.empty() ? "" : fmt::format(" or a name such as {}", field.value_names[1].substr(0, 3));
  return Error{fmt::format(R"(the {} cannot be "{}"; write *, or a number from {} to {}{})", field.name,
                           printable(text), field.first, last, or_name)};
}

// Adds the values of one element of a list: *, a value or a range, with or without a step.
Status add_cron_element(std::string_view text, const CronField& field, std::bitset<60>& values) {
  const std::string_view range = text.substr(0, text.find('/'));
  const bool has_step = range.size() < text.size();
  const unsigned count = field.last - field.first + 1;
  const std::optional<unsigned> step = has_step ? cron_number(text.substr(range.size() + 1), 1, count) : 1;
  if (!step) {
    return Error{fmt::format(R"(the step in "{}" must be a number from 1 to {} for the {})", printable(text), count,
                             field.name)};
  }
  unsigned first = field.first, last = field.last;
  if (range != "*") {
    const size_t dash = range.find('-');
    const Result<unsigned> from = cron_value(range.substr(0, dash), field);
    if (!from) return from.error();
    const Result<unsigned> to = dash != std::string_view::npos ? cron_value(range.substr(dash + 1), field)
                                : has_step                     ? Result<unsigned>(std::max(*from, field.last))
                                                               : from;
    if (!to) return to.error();
    first = *from;
    last = field.is_weekday && *to == 0 && first > 0 ? kSecondSunday : *to;
  }
  if (first > last) {
    return Error{fmt::format(R"(the range "{}" of the {} runs backwards; write two ranges with a comma between)", range,
                             field.name)};
  }
  for (unsigned value = first; value <= last; value += *step) values.set(field.is_weekday ? value % 7 : value);
  return Ok{};
}

Status add_cron_list(std::string_view text, const CronField& field, std::bitset<60>& values) {
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    if (Status added = add_cron_element(text.substr(start, end - start), field, values); !added) return added;
    start = end + 1;
  }
  return Ok{};
}

std::vector<std::string> cron_words(std::string_view text) {
  std::istringstream in{std::string(text)};
  return {std::istream_iterator<std::string>(in), std::istream_iterator<std::string>()};
}

Result<std::vector<std::string>> six_cron_fields(std::vector<std::string> words) {
  if (!words.empty() && words[0].starts_with('@')) {
    const std::string name = to_lower(words[0]);
    const auto* found = std::ranges::find(kCronShorthands, name, [](const auto& each) { return each.first; });
    if (words.size() > 1 || found == std::end(kCronShorthands)) {
      return Error{"after @, write only hourly, daily, midnight, weekly, monthly, yearly or annually"};
    }
    words = cron_words(found->second);
  }
  if (std::ranges::any_of(words,
                          [](const std::string& word) { return word.starts_with(',') || word.ends_with(','); })) {
    return Error{R"(a comma needs a value on each side, with no space between, as in "0,30" or "mon,fri")"};
  }
  if (words.size() == 5) words.insert(words.begin(), "0");
  if (words.size() == 6) return words;
  return Error{
      fmt::format("expected five fields (minute, hour, day of the month, month and day of the week), or six with the "
                  R"(second first, but there {}; "30 6 * * mon-fri" is 06:30 on weekdays)",
                  words.size() == 1 ? "is 1" : fmt::format("are {}", words.size()))};
}

}  // namespace

Result<Cron> Cron::parse(std::string_view text) {
  const std::vector<std::string> words = cron_words(text);
  const Result<std::vector<std::string>> fields = six_cron_fields(words);
  if (!fields) return fields.error();
  Cron cron;
  cron.text_ = fmt::format("{}", fmt::join(words, " "));
  Values* const values[] = {&cron.seconds_, &cron.minutes_, &cron.hours_, &cron.days_, &cron.months_, &cron.weekdays_};
  for (size_t i = 0; i < fields->size(); ++i) {
    if (const Status added = add_cron_list((*fields)[i], kCronFields[i], *values[i]); !added) return added.error();
  }
  cron.takes_either_day_ = !(*fields)[3].starts_with('*') && !(*fields)[5].starts_with('*');
  if (!cron.has_a_day()) return Error{"it would never fire, since none of its months has any of its days"};
  return cron;
}

// Over the years, every date of a leap year falls on every day of the week.
bool Cron::has_a_day() const {
  for (cctz::civil_day day(2000); day.year() == 2000; ++day) {
    if (months_[day.month()] && days_[day.day()]) return true;
  }
  return takes_either_day_;
}

bool Cron::takes_day(cctz::civil_day day) const {
  // The library counts from Monday.
  const bool by_weekday = weekdays_[(static_cast<size_t>(cctz::get_weekday(day)) + 1) % 7];
  return takes_either_day_ ? days_[day.day()] || by_weekday : days_[day.day()] && by_weekday;
}

cctz::civil_second Cron::first_match_from(cctz::civil_second time) const {
  for (;;) {
    if (!months_[time.month()]) {
      time = cctz::civil_month(time) + 1;
    } else if (!takes_day(cctz::civil_day(time))) {
      time = cctz::civil_day(time) + 1;
    } else if (!hours_[time.hour()]) {
      time = cctz::civil_hour(time) + 1;
    } else if (!minutes_[time.minute()]) {
      time = cctz::civil_minute(time) + 1;
    } else if (!seconds_[time.second()]) {
      ++time;
    } else {
      return time;
    }
  }
}

Cron::Time Cron::next_after(Time after, const cctz::time_zone& zone) const {
  if (hours_.count() == 24) return next_of_every_hour(after, zone);
  for (cctz::civil_second local = cctz::convert(after, zone);;) {
    local = first_match_from(local + 1);
    // This gives the end of the gap for a time that is skipped, and the earlier instant for one that is repeated.
    if (const Time tick = cctz::convert(local, zone); tick > after) return tick;
  }
}

Cron::Time Cron::next_of_every_hour(Time after, const cctz::time_zone& zone) const {
  using Lookup = cctz::time_zone::civil_lookup;
  cctz::civil_second local = cctz::convert(after, zone);
  const Lookup present = zone.lookup(local);
  Lookup next;
  do {
    local = first_match_from(local + 1);
    next = zone.lookup(local);
  } while (next.kind == Lookup::SKIPPED);
  const Time tick = next.pre > after ? next.pre : next.post;
  if (present.kind != Lookup::REPEATED || after >= present.trans) return tick;
  // The clocks are about to go back, so a local time that has passed may come again before that tick.
  const Lookup again = zone.lookup(first_match_from(cctz::convert(present.trans, zone)));
  return std::min<Time>(tick, again.post);
}

Cron::Time Cron::skip_all_but(size_t count, Time after, Time until, const cctz::time_zone& zone) const {
  const auto leaves_too_many = [&](Time from) {
    for (size_t i = 0; i <= count && from <= until; ++i) from = next_after(from, zone);
    return from <= until;
  };
  if (!leaves_too_many(after)) return after;
  // A binary search keeps this quick after a stop of millions of ticks.
  Time too_early = after, late_enough = until;
  while (late_enough - too_early > std::chrono::seconds(1)) {
    const Time middle = too_early + (late_enough - too_early) / 2;
    (leaves_too_many(middle) ? too_early : late_enough) = middle;
  }
  return late_enough;
}

}  // namespace safegate::config
