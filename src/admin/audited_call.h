#pragma once

#include <functional>

#include "admin/audit_trail.h"
#include "admin/routes.h"

// Decides which calls the audit trail records, and when.
namespace safegate::admin {

// Records a call that was refused before it reached its handler. The route is null if there is no such call. It never
// waits for the disk, so the admin listener's thread may call.
void record_refusal(AuditTrail& trail, const ApiRoute* route, const ApiRequest& request, const ApiResponse& refusal);

// Returns the response of `handle`, or a 503 for a change that cannot be recorded. It waits for the disk, so call it on
// a worker's thread.
ApiResponse run_audited(AuditTrail& trail, const ApiRoute& route, const ApiRequest& request,
                        const std::function<ApiResponse()>& handle);

}  // namespace safegate::admin
