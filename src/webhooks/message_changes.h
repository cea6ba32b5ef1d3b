#pragma once

#include <string>
#include <vector>

#include "config/graph.h"
#include "engine/action.h"
#include "engine/store.h"
#include "webhooks/deliveries.h"

// The changes that the API makes to a stored webhook. These read only their arguments, and any thread may call. `user`
// is who the message's history names.
namespace safegate::webhooks {

// Returns the action that sends a delivery once more, whatever its state, and the copy that it is for.
engine::Action resend_action(const Delivery& delivery, const std::string& user);
engine::CopySelection selection_of(const Webhook& webhook, const Delivery& delivery);

// Returns the mutation that gives the webhook a delivery to an endpoint that has had none, or whose last one an
// operator has redirected.
engine::Mutation add_delivery(const config::Graph& graph, const config::Component& input, const Webhook& webhook,
                              const engine::Recipient& recipient, const std::string& user, ClockReading now);

// Returns the mutations that delete each copy with the payload, and put one without it in its place. Those that were
// yet to be sent are cancelled.
std::vector<engine::Mutation> expunge_payload(const config::Graph& graph, const Webhook& webhook,
                                              const std::string& user, ClockReading now);

}  // namespace safegate::webhooks
