// The handlers for the gateway as a whole: probes, status, reload and queries from other nodes.
#include <nlohmann/json.hpp>

#include "admin/access.h"
#include "admin/audited_call.h"
#include "admin/handlers.h"
#include "base/log.h"
#include "base/version.h"

namespace safegate::admin {
namespace {

Json reload_json(const std::optional<ReloadResult>& reload, const User& user) {
  if (!reload) return {};
  // The messages quote the file, which has every locker's settings.
  return {{"at", format_rfc3339(reload->time)},
          {"ok", reload->ok},
          {"messages", user.is_superuser ? Json(reload->messages) : Json::array()}};
}

}  // namespace

ApiResponse get_health(const Services&, const ApiRequest&) { return {.body = "ok\n"}; }

ApiResponse get_readiness(const Services& services, const ApiRequest&) {
  const std::optional<std::string_view> reason = services.control.why_not_ready();
  return reason ? ApiResponse{.status = 503, .body = fmt::format("{}\n", *reason)} : ApiResponse{.body = "ok\n"};
}

ApiResponse get_status(const Services& services, const ApiRequest& request) {
  const auto graph = services.control.graph();
  const MessageCounts counts = count_as(*request.user, *graph, services.reader(), false);
  const engine::Totals totals = services.reader().totals();
  uint64_t queued = 0;
  for (const auto& [name, component] : totals.components) {
    if (may_for_every_sender(*request.user, kReadMessages, *graph, name)) queued += component.queued;
  }
  const Cluster* cluster = services.control.cluster();
  const std::optional<Cluster::Members> members = cluster != nullptr ? cluster->members() : std::nullopt;
  return data_response({{"version", version()},
                        {"node", cluster != nullptr ? Json(cluster->node()) : Json()},
                        {"leader", members && !members->leader.empty() ? Json(members->leader) : Json()},
                        {"nodes", members ? Json(members->nodes) : Json()},
                        {"uptime_seconds", (now() - services.started) / 1s},
                        {"shards", services.control.shard_metrics().size()},
                        // In a cluster only `pending` counts what is in the work queues.
                        {"queued", std::max(queued, counts.pending)},
                        {"pending", counts.pending},
                        {"finished", counts.finished},
                        {"error", counts.error},
                        {"partial", counts.partial},
                        {"errors_expired", totals.errors_expired},
                        {"last_reload", reload_json(services.control.last_reload(), *request.user)},
                        {"storage",
                         {{"used_bytes", totals.used_bytes},
                          {"file_bytes", totals.file_bytes},
                          {"history_bytes", totals.history_bytes},
                          {"limit_bytes", services.control.storage_limit()}}}});
}

ApiResponse get_error_count(const Services& services, const ApiRequest& request) {
  const MessageCounts counts = count_as(*request.user, *services.control.graph(), services.reader(), true);
  ApiResponse response = data_response(counts.error);
  if (counts.partial) response.headers += "X-SAFE-Partial: true\r\n";
  return response;
}

ApiResponse reload_configuration(const Services& services, const ApiRequest& request) {
  log::info("admin: reload, by {}", request.user->name);
  const auto warnings = services.control.reload();
  if (!warnings) return errors_response(400, warnings.error().messages);
  return data_response({{"warnings", *warnings}});
}

ApiResponse handle_peer_query(const Services& services, const ApiRequest& request) {
  if (services.control.cluster() == nullptr) return error_response(404, "this gateway has no [cluster]");
  Result<std::string> response = services.control.cluster()->answer(request.body);
  if (!response) return error_response(400, response.error().message);
  return {200, "Content-Type: application/octet-stream\r\n", std::move(*response)};
}

}  // namespace safegate::admin
