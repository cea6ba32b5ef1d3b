// The handlers that preview, start, show and cancel jobs.
#include <nlohmann/json.hpp>
#include <thread>

#include "admin/access.h"
#include "admin/action_responses.h"
#include "admin/handlers.h"
#include "admin/job_selection.h"
#include "admin/masking.h"
#include "base/log.h"

namespace safegate::admin {
namespace {

// This budget leaves time to respond within a second.
constexpr Duration kPreviewTimeBudget = 750ms;
// A reinject that would take longer to check is accepted, and its job then fails before it has changed anything.
constexpr Duration kReinjectCheckTimeBudget = 10s;

Json masked_or_null(const std::string& text) { return text.empty() ? Json() : Json(mask_userinfo(text)); }

engine::AccessScope visible_to(const Services& services, const ApiRequest& request) {
  return scope_of(*request.user, kReadMessages | kModifyMessages, *services.control.graph());
}

Json job_json(const Services& services, const ApiRequest& request, const JobProgress& job) {
  Json outcome;
  if (job.sends) {
    outcome = {{"queued", job.count(JobResult::queued)},
               {"delivered", job.count(JobResult::delivered)},
               {"failed", job.count(JobResult::failed_again)},
               {"unknown", job.count(JobResult::unknown)}};
  }
  const bool waits = job.count(JobResult::queued) + job.count(JobResult::skipped) > 0;
  return {
      {"id", job_id(job.number)},
      {"action", job.action},
      {"state", !job.ended   ? "running"
                : job.failed ? "failed"
                             : "done"},
      {"user", job.user},
      {"filter", Json::parse(job.filter)},
      {"to", masked_or_null(job.to)},
      {"as_of", format_rfc3339(job.as_of)},
      {"cancelled", job.cancelled},
      {"counting", job.is_counting},
      {"matched", job.matched()},
      {"done", job.done()},
      {"failed", job.count(JobResult::refused)},
      {"skipped", job.count(JobResult::skipped)},
      {"outcome", std::move(outcome)},
      {"notices", waits ? notices_about(job.waiting, services.control, visible_to(services, request)) : Json::array()},
      {"last_error", masked_or_null(job.last_error)},
      {"started_at", format_rfc3339(job.started)},
      {"ended_at", job.ended ? Json(format_rfc3339(*job.ended)) : Json()}};
}

bool is_callers(const JobProgress& job, const ApiRequest& request) {
  return request.user->is_superuser || job.user == request.user->name;
}

ApiResponse job_response(const Services& services, const ApiRequest& request, const std::optional<JobProgress>& job) {
  if (job && !is_callers(*job, request)) return error_response(403, "the job is another user's");
  if (job) return data_response(job_json(services, request, *job));
  return error_response(404, fmt::format("there is no job {}: only the last {} are kept",
                                         in_quotes(request.path_argument), JobManager::kMaxKept));
}

// Returns a whole millisecond such that any later search sees everything that happened before it.
WallTime settled_time(Control& control) {
  const WallTime time = std::chrono::ceil<std::chrono::milliseconds>(wall_now());
  std::this_thread::sleep_until(time);
  control.await_commits();
  return time;
}

Result<JobSpec, ApiResponse> read_bound_spec(const Services& services, const ApiRequest& request) {
  auto spec = read_job_spec(request.body, *request.policy);
  if (!spec) return refuse_body(spec.error());
  const auto graph = services.control.graph();
  if (const auto refusal = refuse_redirect(*graph, *request.user, spec->action)) return *refusal;
  const std::optional<WallTime> as_of = spec->action.as_of;
  bind_spec(*spec, *graph, actor_of(*request.user, *graph),
            as_of ? std::min(*as_of, wall_now()) : settled_time(services.control));
  return std::move(*spec);
}

}  // namespace

ApiResponse preview_job(const Services& services, const ApiRequest& request) {
  const Result<JobSpec, ApiResponse> spec = read_bound_spec(services, request);
  if (!spec) return spec.error();
  const Result<JobPreview> preview =
      preview_job(*services.control.graph(), services.reader(), *spec, spec->cursor, kPreviewTimeBudget);
  if (!preview) return error_response(400, preview.error().message);
  uint64_t copies = 0;
  Json by_output = Json::array();
  for (const auto& [output, count] : preview->copies_by_output) {
    copies += count;
    by_output.push_back({{"output", output}, {"copies", count}});
  }
  return data_response({{"as_of", format_rfc3339(*spec->action.as_of)},
                        {"matched", preview->matched},
                        {"messages", preview->messages},
                        {"copies", copies},
                        {"by_output", std::move(by_output)},
                        {"refused", preview->refused},
                        {"refusal", masked_or_null(preview->refusal)},
                        {"notices", notices_about(preview->waiting, services.control, visible_to(services, request))},
                        {"next", preview->next.empty() ? Json() : Json(preview->next)}});
}

ApiResponse start_job(const Services& services, const ApiRequest& request) {
  const Result<JobSpec, ApiResponse> spec = read_bound_spec(services, request);
  if (!spec) return spec.error();
  if (!spec->cursor.empty()) return error_response(400, "cursor is for /api/jobs/preview: a job covers every page");
  if (spec->action.kind == engine::Action::Kind::reinject) {
    const Result<JobPreview> preview =
        preview_job(*services.control.graph(), services.reader(), *spec, {}, kReinjectCheckTimeBudget);
    if (!preview) return error_response(400, preview.error().message);
  }
  const Result<JobProgress, JobManager::Refusal> job = services.jobs.start(request.number, *spec, request.body);
  if (!job && job.error() == JobManager::Refusal::unconfirmed) {
    return error_response(503,
                          fmt::format("the broker has not confirmed {}, which may yet run", job_id(request.number)));
  }
  if (!job) {
    return error_response(409, fmt::format("{} jobs are running, which is the most: wait for one, or cancel it",
                                           JobManager::kMaxRunning));
  }
  ApiResponse response = data_response(job_json(services, request, *job), 202);
  response.headers += fmt::format("Location: /api/jobs/{}\r\n", job_id(job->number));
  return response;
}

ApiResponse list_jobs(const Services& services, const ApiRequest& request) {
  Json items = Json::array();
  for (const JobProgress& job : services.jobs.list()) {
    if (is_callers(job, request)) items.push_back(job_json(services, request, job));
  }
  return list_response(std::move(items));
}

ApiResponse get_job(const Services& services, const ApiRequest& request) {
  return job_response(services, request, services.jobs.find(job_number(to_lower(request.path_argument))));
}

ApiResponse cancel_job(const Services& services, const ApiRequest& request) {
  const uint64_t number = job_number(to_lower(request.path_argument));
  std::optional<JobProgress> job = services.jobs.find(number);
  if (!job || !is_callers(*job, request)) return job_response(services, request, job);
  log::info("admin: cancel {}, by {}", job_id(number), request.user->name);
  if (!job->ended && !services.jobs.cancel(number))
    return error_response(503, "the broker has not confirmed the cancellation, which may yet take effect");
  job->cancelled |= !job->ended;
  return job_response(services, request, job);
}

}  // namespace safegate::admin
