#include "webhooks/endpoint_monitor.h"

#include <fmt/core.h>

#include "base/log.h"
#include "webhooks/api_error.h"
#include "webhooks/events.h"
#include "webhooks/service.h"
#include "webhooks/settings.h"

namespace safegate::webhooks {
namespace {

// A run of failures is stored this many times before it disables its endpoint.
constexpr int kNotesOfFailure = 10;

// After a long silence one failure says little, so it begins a new run.
void note_failure(Endpoint& endpoint, const AttemptReport& report, Duration disable_after) {
  if (endpoint.failing_since == WallTime() || report.time - endpoint.failed_at > disable_after / 2) {
    endpoint.failing_since = report.time;
  }
  endpoint.failed_at = report.time;
  if (!report.is_gone && report.time - endpoint.failing_since < disable_after) return;
  endpoint.disabled = true;
  endpoint.updated = report.time;
  endpoint.disabled_reason = report.is_gone
                                 ? "It answered 410 Gone."
                                 : fmt::format("Every attempt failed for {}.", format_duration(disable_after));
}

}  // namespace

bool EndpointMonitor::is_news(const Endpoint& endpoint, WallTime time, Duration disable_after) {
  return endpoint.failing_since == WallTime() || time - endpoint.failed_at >= disable_after / kNotesOfFailure ||
         time - endpoint.failing_since >= disable_after;
}

void EndpointMonitor::report(AttemptReport report) {
  const std::lock_guard lock(mutex_);
  const auto [entry, is_first] = waiting_.try_emplace(report.endpoint);
  entry->second.has_success |= report.succeeded;
  if (!entry->second.latest.is_gone || entry->second.latest.url != report.url) entry->second.latest = std::move(report);
  if (!is_first) return;
  const bool is_queued = thread_.submit([this, place = entry] {
    std::unique_lock taking(mutex_);
    const auto taken = waiting_.extract(place);
    taking.unlock();
    try {
      store(taken.mapped());
    } catch (const ApiError& error) {
      log::warn("the state of endpoint {} is not stored: {}", taken.key(), error.what());
    }
  });
  if (!is_queued) waiting_.erase(entry);
}

void EndpointMonitor::store(const Waiting& waiting) {
  const AttemptReport& report = waiting.latest;
  for (;;) {
    const std::shared_ptr<const config::Graph> graph = service_.environment()->graph;
    const config::Component* input = graph->find(report.input);
    Stored<Application> application = service_.catalog().read_application(report.input, report.application);
    Endpoint* endpoint = application.value.find_endpoint(report.endpoint);
    if (settings_of(input) == nullptr || endpoint == nullptr || endpoint->disabled || endpoint->url != report.url)
      return;
    if (report.succeeded && endpoint->failing_since == WallTime()) return;

    const config::Component& output = *graph->find(input->own_output);
    if (waiting.has_success) endpoint->failing_since = WallTime();
    if (!report.succeeded) note_failure(*endpoint, report, endpoint_settings_of(output).disable_after);
    engine::Mutation event;
    if (endpoint->disabled && !output.on_reply.empty()) {
      event = disabled_event(*graph, output, application.value, *endpoint, report.sender);
    }
    if (!service_.catalog().write(report.input, application, std::move(event))) continue;
    if (endpoint->disabled) {
      log::warn("input {}: endpoint {} of application {} is disabled. {}", report.input, endpoint->id,
                application.value.id, endpoint->disabled_reason);
    }
    return;
  }
}

}  // namespace safegate::webhooks
