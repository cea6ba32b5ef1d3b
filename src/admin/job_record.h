#pragma once

#include "admin/api_response.h"
#include "admin/job_store.h"

// A stored job as JSON, without its spec. Any thread may call.
namespace safegate::admin {

// Unless the record is to be sealed and the job still runs, it keeps none of the content that the filter asks for.
Json job_record(const StoredJob& job, bool is_sealed);
// Throws a Json::exception if the record is malformed.
StoredJob job_from_record(const Json& record);

}  // namespace safegate::admin
