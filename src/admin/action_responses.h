#pragma once

#include <optional>

#include "admin/api_response.h"
#include "admin/control.h"
#include "admin/job.h"
#include "admin/request_bodies.h"
#include "admin/rights.h"

// Parts of responses that the handlers for single messages and for jobs share. Any thread may call.
namespace safegate::admin {

ApiResponse refuse_body(const BadRequest& fault);
// A redirect's output is checked before anything else, so that a job fails at once and not for each of its messages.
std::optional<ApiResponse> refuse_redirect(const config::Graph& graph, const User& user, const engine::Action& action);

// Returns a sentence for each stopped output, paused destination or paused flow that keeps the waiting copies from
// being sent.
Json notices_about(const QueuedLanes& waiting, const Control& control, const engine::AccessScope& visible);

}  // namespace safegate::admin
