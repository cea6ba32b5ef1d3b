#pragma once

#include "config/graph.h"
#include "config/schedule.h"
#include "engine/store.h"

// Makes the message of a schedule's tick. Any thread may call.
namespace safegate::app {

struct Tick {
  config::Cron::Time time;
  bool was_missed = false;
};

// Returns the accept that routes the tick's message from the input, which must be one of the graph's schedules.
engine::Mutation tick_message(const config::Graph& graph, const config::Component& input, Tick tick, ClockReading now);

}  // namespace safegate::app
