#pragma once

#include <span>
#include <string_view>

#include "admin/api_response.h"
#include "base/result.h"
#include "engine/action.h"
#include "engine/message_reader.h"
#include "net/address_policy.h"

// Reads what an operator wants done from a request's JSON body. Any thread may call.
namespace safegate::admin {

// Returns the actions' names in the API, indexed by Action::Kind.
std::span<const std::string_view> action_names();
std::string_view action_name(engine::Action::Kind kind);
// Returns "edit" for an action that carries an edit, whatever its kind, and otherwise the kind's name.
std::string_view name_of_action(const engine::Action& action);

struct BadRequest {
  BadRequest() = default;
  BadRequest(Error error, bool by_policy = false) : message(std::move(error.message)), denied(by_policy) {}

  std::string message;
  // The request is well formed, but names a target that the address policy forbids.
  bool denied = false;
};

// What a job is to do, and to which messages.
struct JobSpec {
  engine::Action action;
  engine::SearchFilter filter;
  // The filter as JSON, the way that the user wrote it.
  std::string written_filter;
  // The cursor is set only for a preview that continues an earlier one.
  std::string cursor;
};

// An empty body stands for {}.
Result<Json, BadRequest> read_object(std::string_view text);
Result<engine::Action, BadRequest> read_action(engine::Action::Kind kind, std::string_view body,
                                               const net::AddressPolicy& policy);
Result<JobSpec, BadRequest> read_job_spec(std::string_view body, const net::AddressPolicy& policy);
// Returns the origin in a body of the form {"destination": ...}.
Result<std::string> read_destination_body(std::string_view body);
// Returns the flow in a body of the form {"sender": ..., "flow": ...}.
Result<Owner> read_flow_body(std::string_view body);

}  // namespace safegate::admin
