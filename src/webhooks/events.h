#pragma once

#include <string>

#include "config/graph.h"
#include "engine/output.h"
#include "engine/store.h"
#include "webhooks/model.h"

// The messages that go along on_event, in the shape of Svix's operational webhooks. Any thread may call.
namespace safegate::webhooks {

// Gives the outcome of a failed attempt the event that is sent if that is the copy's last.
void add_exhausted_event(engine::Outcome& outcome, const Copy& copy, const Application& application,
                         const Endpoint& endpoint);

// Returns the accept of the event for an endpoint that the gateway has just disabled.
engine::Mutation disabled_event(const config::Graph& graph, const config::Component& output,
                                const Application& application, const Endpoint& endpoint, const std::string& sender);

}  // namespace safegate::webhooks
