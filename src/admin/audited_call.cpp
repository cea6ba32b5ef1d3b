#include "admin/audited_call.h"

#include <nlohmann/json.hpp>

#include "admin/audit_entry.h"

namespace safegate::admin {
namespace {

constexpr const char* kNotRecorded = "nothing was changed, since the audit trail (admin.audit) cannot be written";

}  // namespace

void record_refusal(AuditTrail& trail, const ApiRoute* route, const ApiRequest& request, const ApiResponse& refusal) {
  if (!trail.is_on()) return;
  Json entry = call_entry(route, request);
  add_outcome(entry, refusal);
  if (trail.admits_refusal(entry)) trail.record_soon(entry);
}

ApiResponse run_audited(AuditTrail& trail, const ApiRoute& route, const ApiRequest& request,
                        const std::function<ApiResponse()>& handle) {
  const Audit audit = audit_of(route);
  const bool records_first = trail.is_on() && (audit == Audit::change || audit == Audit::reload);
  const bool is_recorded = records_first && trail.record_change(call_entry(&route, request));
  const bool may_run = is_recorded || !records_first || audit == Audit::reload;
  ApiResponse response = may_run ? handle() : error_response(503, kNotRecorded);
  // A node that is catching up refuses every query of its peers, which says nothing of any user.
  const bool is_refused = response.status >= 400 && route.runs_on != HandlerThread::peer;
  if (trail.is_on() && (is_refused || (audit != Audit::nothing && !is_recorded))) {
    Json entry = call_entry(&route, request);
    add_outcome(entry, response);
    // Without its second line, a change that was refused would read as one that was made.
    if (!is_refused || is_recorded || trail.admits_refusal(entry)) trail.record(entry);
  }
  return response;
}

}  // namespace safegate::admin
