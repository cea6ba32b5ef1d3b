#include "config/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/time_zone.h"

namespace safegate::config {
namespace {

constexpr std::string_view kScheduleType = "schedule";

bool is_known_at_a_tick(const Template::Part& part) {
  return part.kind == Template::Part::Kind::literal ||
         (part.kind == Template::Part::Kind::property &&
          (part.text == Schedule::kTime || part.text == Schedule::kLocalTime || part.text == Schedule::kWasMissed));
}

Template read_tick_body(const Value& value) {
  Template body = read_template(value).value_or(Template());
  if (!std::ranges::all_of(body.parts(), is_known_at_a_tick)) {
    value.report_error(fmt::format("a schedule's body can hold only ${{{}}}, ${{{}}} and ${{{}}}; write $$ for a $",
                                   Schedule::kTime, Schedule::kLocalTime, Schedule::kWasMissed));
  }
  return body;
}

std::string usual_content_type(const Template& body) {
  if (body.parts().empty()) return "";
  const Result<std::string> sample =
      body.expand([](const Template::Part& part) { return part.text == Schedule::kWasMissed ? "true" : "a time"; });
  const bool is_json = nlohmann::json::parse(*sample, nullptr, false).is_structured();
  return is_json ? "application/json" : "text/plain; charset=utf-8";
}

Result<std::string> parse_tick_content_type(std::string_view text) {
  text = trim(text);
  if (text.find('/') != std::string_view::npos && printable(text) == text) return std::string(text);
  return Error{R"(expected a media type on one line, such as "application/xml")"};
}

std::shared_ptr<const ComponentSettings> read_schedule(const Table& table, Component& /*component*/) {
  auto schedule = std::make_shared<Schedule>();
  schedule->cron = table["cron"].required(R"("30 6 * * mon-fri")").parsed<Cron>(Cron::parse).value_or(Cron());
  schedule->zone = table["timezone"].parsed<cctz::time_zone>(find_time_zone).value_or(cctz::utc_time_zone());
  schedule->missed = static_cast<Schedule::Missed>(
      table["missed"].index_among({Schedule::kMissedNames.begin(), Schedule::kMissedNames.end()}).value_or(0));
  schedule->body = read_tick_body(table["body"]);
  schedule->content_type =
      table["content_type"].parsed<std::string>(parse_tick_content_type).value_or(usual_content_type(schedule->body));
  return schedule;
}

}  // namespace

std::shared_ptr<const Schedule> Schedule::of(const Component& component) {
  if (component.role != Role::input || component.type != kScheduleType) return nullptr;
  return std::static_pointer_cast<const Schedule>(component.settings);
}

std::string Schedule::local_text(Cron::Time time) const { return cctz::format("%Y-%m-%dT%H:%M:%S%Ez", time, zone); }

ComponentType schedule_input_type() { return {.role = Role::input, .name = kScheduleType, .read = read_schedule}; }

}  // namespace safegate::config
