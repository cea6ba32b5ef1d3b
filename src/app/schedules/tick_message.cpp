#include "app/schedules/tick_message.h"

#include <algorithm>

#include "engine/decisions.h"

namespace safegate::app {
namespace {

std::string utc_text_of(Tick tick) { return cctz::format("%Y-%m-%dT%H:%M:%SZ", tick.time, cctz::utc_time_zone()); }

}  // namespace

engine::Mutation tick_message(const config::Graph& graph, const config::Component& input, Tick tick, ClockReading now) {
  using config::Schedule;
  const std::shared_ptr<const Schedule> schedule = Schedule::of(input);
  Properties properties = {{std::string(Schedule::kTime), utc_text_of(tick)},
                           {std::string(Schedule::kLocalTime), schedule->local_text(tick.time)},
                           {std::string(Schedule::kWasMissed), tick.was_missed ? "true" : "false"}};
  auto content = std::make_shared<Content>(Content{.arrival = {input.name, now.wall}, .method = "POST"});
  content->body = *schedule->body.expand([&](const config::Template::Part& part) {
    return std::ranges::find(properties, part.text, &Property::name)->value;
  });
  if (!schedule->content_type.empty()) content->headers = "Content-Type: " + schedule->content_type + "\r\n";
  engine::EnqueueOptions options;
  // Where every tick matters, none may overtake another. Otherwise a tick that fails must not hold up the next.
  if (schedule->missed == Schedule::Missed::all) options.order_key = "schedule:" + input.name;
  return engine::admit(graph, std::move(content), std::move(options), now, std::move(properties));
}

}  // namespace safegate::app
