#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "admin/api_response.h"
#include "engine/action.h"

// What the audit trail says of a call. An entry takes from a request only the fields that are known to hold no body,
// secret or state's value. Any thread may call.
namespace safegate::admin {

struct ApiRequest;
struct ApiRoute;
struct JobProgress;

// The route is null if there is no such call. The entry's status is null until add_outcome().
Json call_entry(const ApiRoute* route, const ApiRequest& request);
void add_outcome(Json& entry, const ApiResponse& response);

// Describes a job's action on some of its messages.
Json job_entry(const JobProgress& job, const std::vector<std::string>& ids);

// Stands for entries that were left out.
Json omission_entry(uint64_t count);

}  // namespace safegate::admin
