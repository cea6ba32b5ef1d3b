#pragma once

#include <memory>
#include <string>

#include "config/graph.h"
#include "engine/output.h"
#include "engine/store.h"

// Decides what becomes of a copy. These functions read no clock, socket or disk, so the same arguments give the same
// mutation. Any thread may call.
namespace safegate::engine {

// Routes a new message from its input. The properties are those that do not follow from the content.
Mutation admit(const config::Graph& graph, std::shared_ptr<const Content> content, EnqueueOptions enqueue_options,
               ClockReading now, Properties properties = {});

// Decides what follows an attempt that was not postponed. The copy's output must be in the graph.
Mutation apply_outcome(const config::Graph& graph, std::unique_ptr<Copy> copy, Outcome&& outcome, ClockReading now);

// How many of the copy's attempts at its output count against `resends`.
uint32_t resends_used(const Copy& copy);

// These replace an attempt: expire() for a copy whose time has run out, and bypass() for one whose output's breaker is
// open.
Mutation expire(const config::Graph& graph, std::unique_ptr<Copy> copy, ClockReading now);
Mutation fail_for_open_breaker(const config::Graph& graph, std::unique_ptr<Copy> copy, ClockReading now);

// Whether a copy that was read from the store can be sent from the lane that it was in.
bool can_be_sent(const config::Graph& graph, const Copy& copy);

// Handles a copy for which can_be_sent() is false. It goes to the lane of its present destination or, if it is damaged
// or its output is gone, to the Error Queue.
Mutation reroute_unsendable(const config::Graph& graph, std::unique_ptr<Copy> copy, ClockReading now);

}  // namespace safegate::engine
